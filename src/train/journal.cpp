#include "train/journal.h"

#include <fmt/format.h>

#include <system_error>
#include <utility>

#include "base/console.h"

namespace ingot::train {
namespace {

/// Searches from the end, so that a long run resumes as quickly as a short one.
size_t length_up_to(std::string_view text, int64_t step) {
  size_t end = text.rfind('\n') + 1;
  while (end > 0) {
    const size_t begin = text.substr(0, end - 1).rfind('\n') + 1;
    const auto line =
        Json::parse(text.substr(begin, end - begin), nullptr, /*allow_exceptions=*/false);
    if (line.contains("step") && line["step"] <= step) break;
    end = begin;
  }
  return end;
}

}  // namespace

void rewind_journal(const fs::path& path, int64_t step) {
  if (!fs::is_regular_file(path)) return;
  const size_t length = length_up_to(MappedFile(path).bytes(), step);
  fs::resize_file(path, length);
}

Journal::Journal(fs::path path) : path_(std::move(path)), file_(path_, OutputFile::Mode::kAppend) {
  written_ = fs::is_regular_file(path_) ? fs::file_size(path_) : 0;
}

void Journal::append(const Json& line) {
  constexpr size_t kMostPending = size_t{64} << 20;
  const bool was_failing = !pending_.empty();
  if (pending_.size() < kMostPending) pending_ += json_line(line);
  try {
    file_.write(pending_);
    written_ += std::exchange(pending_, {}).size();
  } catch (const std::system_error& error) {
    if (!was_failing) console::warn(fmt::format("{}; training goes on", error.what()));
    std::error_code unknown;
    if (const auto size = fs::file_size(path_, unknown); !unknown && size > written_) {
      pending_.erase(0, size - written_);
      written_ = size;
    }
  }
}

void Journal::sync() {
  try {
    file_.sync();
  } catch (const std::system_error& error) {
    console::warn(error.what());
  }
}

}  // namespace ingot::train
