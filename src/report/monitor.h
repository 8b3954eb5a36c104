#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/json.h"

namespace ingot::config {
class Keys;
}

namespace ingot::report {

struct WandbConfig {
  std::optional<std::string> project;
  std::optional<std::string> entity;
  std::optional<std::string> name;
  std::optional<std::string> id;
  std::optional<std::string> group;
  std::vector<std::string> tags;
  std::string mode = "auto";
  bool checkpoints = false;
  std::string python = "python3";

  void describe(config::Keys& key);
};

struct LoggerConfig {
  bool report = true;
  bool csv = false;
  bool tensorboard = false;
  std::optional<WandbConfig> wandb;
  double timeout = 30;

  void describe(config::Keys& key);
};

/// Keeps a run's report and logs up to date with its metrics.jsonl, tensor_stats.jsonl and
/// config.yaml. Each logger follows those files on a thread of its own, and one that fails or hangs
/// costs a warning.
class Monitor {
 public:
  /// The files must have been cut back to `start_step`. `machine_facts` is an object, which is
  /// logged beside the config.
  Monitor(const LoggerConfig& config, fs::path run_folder, int64_t start_step,
          const Json& machine_facts);
  /// Calls finish(false).
  ~Monitor();
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;

  /// From any thread; never waits. The folder may be removed at any time.
  void checkpoint_saved(const fs::path& folder, int64_t step);

  /// Lets the loggers take the last lines, for at most `config.timeout`. Later calls do nothing.
  void finish(bool complete);

 private:
  class Worker;

  double timeout_;
  std::vector<std::shared_ptr<Worker>> workers_;
  bool finished_ = false;
};

/// Removes all that a Monitor writes, so that the next one starts a new run.
void remove_logs(const fs::path& run_folder);

}  // namespace ingot::report
