#pragma once

#include <optional>

#include "base/files.h"
#include "config/value.h"

namespace ingot::train {

/// The folder `out`, and this process's sole right to write to it.
class RunFolder {
 public:
  /// Locks the folder if it is a run already, and otherwise writes nothing. A folder that holds
  /// anything but a run, or a run in progress, is an InputError.
  explicit RunFolder(fs::path path);

  const fs::path& path() const { return path_; }
  fs::path checkpoints() const { return path_ / "checkpoints"; }
  fs::path model() const { return path_ / "model"; }
  fs::path metrics() const { return path_ / "metrics.jsonl"; }

  /// Creates and locks the folder if need be, and removes what an interrupted write left.
  void claim();
  /// Removes the checkpoints, the model and the metrics.
  void clear() const;
  void write_config(const config::Value& resolved) const;

 private:
  bool is_run() const;
  void lock();

  fs::path path_;
  std::optional<FileLock> lock_;
};

}  // namespace ingot::train
