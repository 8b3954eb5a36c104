#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/files.h"

namespace ingot::test {

/// A temporary folder that goes with the object.
class Scratch {
 public:
  const fs::path& path() const { return path_; }

  /// Writes a file, and any folders above it, and returns its path.
  fs::path write(const fs::path& name, std::string_view bytes) const {
    auto file = path_ / name;
    fs::create_directories(file.parent_path());
    OutputFile(file).write(bytes);
    return file;
  }

 private:
  TemporaryFolder folder_;
  fs::path path_ = fs::canonical(folder_.path());
};

/// Matches a function that throws an InputError whose message holds all of `parts`:
///   EXPECT_THAT([&] { read(file); }, refuses("data.txt:3", "no such field"));
template <class... Parts>
auto refuses(const Parts&... parts) {
  return testing::ThrowsMessage<InputError>(
      testing::AllOf(testing::HasSubstr("\n  fix: "), testing::HasSubstr(std::string(parts))...));
}

}  // namespace ingot::test
