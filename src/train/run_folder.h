#pragma once

#include <optional>

#include "base/files.h"
#include "config/value.h"
#include "report/logger.h"

namespace ingot::train {

/// The folder `out`, and this process's sole right to write to it.
class RunFolder {
 public:
  /// Locks the folder if it is a run already, and otherwise writes nothing. A folder that holds
  /// anything but a run, or a run in progress, is an InputError.
  /// A rank that does not lead only learns the paths.
  explicit RunFolder(fs::path path, bool leads = true);

  const fs::path& path() const { return path_; }
  fs::path config() const { return report::RunFiles{path_}.config(); }
  fs::path preflight() const { return path_ / "preflight.json"; }
  fs::path checkpoints() const { return path_ / "checkpoints"; }
  fs::path model() const { return path_ / "model"; }
  fs::path adapter() const { return path_ / "adapter"; }
  fs::path best() const { return path_ / "best"; }
  fs::path metrics() const { return report::RunFiles{path_}.metrics(); }
  fs::path tensor_stats() const { return report::RunFiles{path_}.tensor_stats(); }
  fs::path traces() const { return path_ / "traces"; }
  fs::path memory() const { return path_ / "memory"; }

  /// Creates and locks the folder if need be, and removes what an interrupted write left.
  void claim();
  bool is_claimed() const { return claimed_ || lock_.has_value(); }
  /// Removes all that a run writes.
  void clear() const;
  void write_config(const config::Value& resolved) const;

 private:
  bool is_run() const;
  void lock();

  fs::path path_;
  bool leads_;
  bool claimed_ = false;
  std::optional<FileLock> lock_;
};

}  // namespace ingot::train
