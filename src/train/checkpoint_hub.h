#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "base/stopwatch.h"
#include "train/checkpoint_config.h"

// Checkpoints on the hub: `checkpoint.upload`, and OWNER/NAME@step-N in place of a folder.
namespace ingot::train {

/// `source` itself, unless it is OWNER/NAME@REVISION and no path: then a download of that
/// checkpoint.
fs::path fetch_checkpoint(const fs::path& source);

/// Whether `source` is such a name, and of a checkpoint rather than of a model.
bool is_hub_checkpoint(const std::string& source);

/// Pushes checkpoints in their order, on a thread of the leader. Whatever fails costs a warning.
/// Without `checkpoint.upload` it does nothing.
class Uploader {
 public:
  explicit Uploader(const CheckpointConfig& config);

  /// From any thread; never waits for the network. The folder may be removed on return. One that
  /// the hub has already is passed over.
  void offer(const fs::path& checkpoint);

  /// All ranks call it. Waits for the pushes while they get further, but if the run is not
  /// `complete`, for `checkpoint.upload_timeout` at most. A new stop signal ends the wait.
  void finish(bool complete);

 private:
  struct Waiting {
    fs::path checkpoint;
    std::unique_ptr<StagedFolder> links;  // null on a file system without hard links
    int64_t bytes = 0;
  };

  void work(const std::stop_token& stop);
  void shed_backlog();
  void mark_advance() { advanced_at_ = age_.seconds(); }
  bool is_busy();

  std::optional<std::string> repository_;
  double timeout_;
  Stopwatch age_;
  std::atomic<double> advanced_at_ = 0;
  std::mutex mutex_;
  std::condition_variable_any offered_;
  std::deque<Waiting> waiting_;
  bool pushing_ = false;
  std::jthread thread_;  // last, since it uses the others
};

/// Pushes the checkpoint of a run that was complete already, if the hub lacks it. All ranks call
/// it.
void upload_final(const CheckpointConfig& config, const fs::path& checkpoint);

}  // namespace ingot::train
