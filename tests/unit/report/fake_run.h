#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <thread>

#include "base/json.h"
#include "base/stopwatch.h"
#include "report/logger.h"
#include "support/scratch.h"

namespace ingot::test {

/// A run's folder that a test fills as a trainer would.
struct FakeRun : report::RunFiles {
  FakeRun() { folder = scratch.path(); }

  void append(std::string_view bytes) const {
    OutputFile(metrics(), OutputFile::Mode::kAppend).write(bytes);
  }

  Scratch scratch;
};

/// The JSON that a page's script reads.
inline Json page_data(const fs::path& path) {
  constexpr std::string_view kOpening = R"(type="application/json">)";
  const std::string page = read_file(path);
  const size_t begin = page.find(kOpening) + kOpening.size();
  return Json::parse(page.substr(begin, page.find('<', begin) - begin));
}

/// Whether the condition comes to hold, however slow the machine.
inline bool eventually(const std::function<bool()>& condition) {
  for (const Stopwatch waited; !condition();) {
    if (waited.seconds() > 60) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

}  // namespace ingot::test
