#pragma once

#include <memory>
#include <string>

#include "base/files.h"
#include "base/json.h"
#include "report/monitor.h"

namespace ingot::report {

/// The paths in a run's folder that this layer reads or writes.
struct RunFiles {
  fs::path folder;

  fs::path config() const { return folder / "config.yaml"; }
  fs::path metrics() const { return folder / "metrics.jsonl"; }
  fs::path tensor_stats() const { return folder / "tensor_stats.jsonl"; }

  fs::path page() const { return folder / "report.html"; }
  fs::path csv() const { return folder / "metrics.csv"; }
  fs::path tensorboard() const { return folder / "tensorboard"; }
  fs::path wandb() const { return folder / "wandb"; }

  /// The folder's own name.
  std::string name() const { return absolute_path(folder).filename().string(); }
};

/// Another form of a run's metrics. A new logger starts from their first line, whatever an earlier
/// one left, so that both a resume and a retry are just a new logger. One thread uses it.
class Logger {
 public:
  virtual ~Logger() = default;

  /// Takes the lines written since the last call.
  virtual void update() = 0;
  virtual void checkpoint_saved(const fs::path& /*folder*/, int64_t /*step*/) {}
  /// The last call: takes the last lines.
  virtual void finish(bool /*complete*/) { update(); }
};

std::unique_ptr<Logger> make_page_logger(const RunFiles& run);
std::unique_ptr<Logger> make_csv_logger(const RunFiles& run);
std::unique_ptr<Logger> make_tensorboard_logger(const RunFiles& run, const Json& machine_facts);
/// Its `finish` waits up to `timeout` seconds for the client.
std::unique_ptr<Logger> make_wandb_logger(const RunFiles& run, const WandbConfig& config,
                                          const Json& machine_facts, bool resumed, double timeout);

}  // namespace ingot::report
