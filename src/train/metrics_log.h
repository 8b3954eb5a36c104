#pragma once

#include "ops/memory_meter.h"
#include "train/journal.h"
#include "train/observer.h"

namespace ingot::train {

/// Gathers the ranks' figures, which the leader appends to metrics.jsonl.
class MetricsLog final : public Observer {
 public:
  /// `state` is that of the log when the run was saved; null at its start.
  MetricsLog(const Plan& plan, const RunFolder& folder, const Json& state);

  void after_step(StepEvent& event) override;

  /// Logs `metrics` as step 0.
  void log_start(const Json& metrics);
  /// Adds fields to the next line, whenever that comes.
  void annotate(const Json& fields) { annotations_.update(fields); }

  /// What a resume needs, so that the next line's means are those of an unbroken run.
  Json state() const;
  /// Returns once the lines so far are on the disk. From any thread.
  void sync() {
    if (journal_) journal_->sync();
  }

 private:
  /// Since the last line.
  struct Sums {
    double steps = 0;
    double loss = 0;
    double grad_norm = 0;
  };
  /// The same, but only in this process.
  struct Totals {
    double tokens = 0;
    double flops = 0;
    double seconds = 0;
    double data_wait_seconds = 0;
    double rows = 0;
    double lengths = 0;  // without padding
    double squared_lengths = 0;
  };

  void add(const StepEvent& event);
  /// Of all ranks, since the last line.
  Json cost_fields();
  Json padding_fields() const;

  const Plan* plan_;
  std::optional<Journal> journal_;
  double peak_flops_;  // of all ranks
  double capacity_;
  ops::MemoryMeter memory_;
  Sums sums_;
  Totals totals_;
  int64_t sent_bytes_;  // up to the last line
  Json annotations_ = Json::object();
};

}  // namespace ingot::train
