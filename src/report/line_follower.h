#pragma once

#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/files.h"

namespace ingot::report {

/// Reads a JSON Lines file that may still be growing, or not exist yet. Each byte is read once.
class LineFollower {
 public:
  explicit LineFollower(fs::path path) : path_(std::move(path)) {}

  /// The next line, valid until the next call; nothing if there is none for now. A last line
  /// without a newline counts once it is whole. Throws std::system_error if reading fails.
  std::optional<std::string_view> next();

 private:
  fs::path path_;
  std::ifstream stream_;
  std::string line_;
  std::string unfinished_;
};

}  // namespace ingot::report
