#pragma once

#include <string>

#include "base/files.h"
#include "base/json.h"

namespace ingot::train {

/// Cuts a file of JSON lines back to those whose `step` is at most `step`, if the file exists.
void rewind_journal(const fs::path& path, int64_t step);

/// A file that gains JSON lines. A write that fails, as on a full disk, costs a warning and is made
/// up for with a later line.
class Journal {
 public:
  explicit Journal(fs::path path);

  /// Other processes see the line on return.
  void append(const Json& line);
  /// Returns once the lines written so far are on the disk. From any thread.
  void sync();

 private:
  fs::path path_;
  OutputFile file_;
  uintmax_t written_;
  std::string pending_;
};

}  // namespace ingot::train
