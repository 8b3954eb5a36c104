#pragma once

#include <future>
#include <memory>

#include "base/stopwatch.h"
#include "train/checkpoint_hub.h"
#include "train/checkpoint_writer.h"
#include "train/metrics_log.h"

namespace ingot::train {

/// Saves checkpoints in the background, one at a time, and the model at the end. The log is synced
/// first, so no saved step lacks its line. A save that fails is thrown by a later call.
class Saver final : public Observer {
 public:
  /// `saved_step` needs no checkpoint. Only the leader has a monitor.
  Saver(const Plan& plan, const RunFolder& folder, MetricsLog& log, report::Monitor* monitor,
        int64_t saved_step);

  void before_update(const Trainer& trainer) override;
  void after_step(StepEvent& event) override;

  /// Starts to save the trainer as it is, unless that step has been saved.
  void save(const Trainer& trainer);
  /// Returns once the save that is under way, if any, is whole.
  void wait();
  /// All ranks call it after the last save.
  void finish_uploads(bool complete) { uploader_.finish(complete); }

 private:
  bool is_due(const StepEvent& event) const;

  const Plan* plan_;
  const RunFolder* folder_;
  MetricsLog* log_;
  report::Monitor* monitor_;
  int64_t saved_step_;
  Stopwatch since_save_;
  double pause_;
  double stall_seconds_ = 0;  // that the present save has cost the run
  Uploader uploader_;
  std::unique_ptr<CheckpointWriter> writer_;
  std::future<double> writing_;  // its seconds. Last, since its destructor waits for the thread.
};

}  // namespace ingot::train
