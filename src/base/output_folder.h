#pragma once

#include <set>

#include "base/files.h"

namespace ingot {

/// A folder that the user named for a result: fill `path()`, then `commit()`. It replaces only what
/// the folder held at first, which the caller has checked; what turns up meanwhile stays.
class OutputFolder {
 public:
  explicit OutputFolder(const fs::path& destination);

  const fs::path& path() const { return staged_.path(); }
  /// One rename where that loses nothing, and otherwise one for each file. If a name has been
  /// taken, it throws, and says where the result is kept.
  void commit();

 private:
  void move_files();
  [[noreturn]] void set_aside(const fs::path& taken) const;

  fs::path destination_;
  std::set<fs::path> earlier_;  // names
  StagedFolder staged_;
};

}  // namespace ingot
