#pragma once

#include <memory>

#include "base/json.h"
#include "train/run_folder.h"
#include "train/trainer.h"

namespace ingot::train {

/// A finished step, as it passes from observer to observer.
struct StepEvent {
  const Trainer& trainer;
  const data::Portion& rows;
  double data_wait_seconds;
  StepResult result;
  bool last;      // the run is complete
  bool stopping;  // it ends here for now, to be resumed
  Json extra =
      Json::object();  // metrics that earlier observers add; they make the step a logged one

  int64_t step() const { return trainer.position.step; }
  /// An interval of 0 is never due.
  bool due(int64_t interval) const { return interval > 0 && step() % interval == 0; }
};

/// Everything in a run other than the step itself. Observers never change the weights.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void after_step(StepEvent& event) = 0;
  /// The run ends between two steps, for want of data.
  virtual void cut_short(const Trainer& /*trainer*/) {}
  /// Returns once all that it has written is on the disk.
  virtual void sync() {}
};

/// Scores the validation set, and adds the `valid_` metrics.
std::unique_ptr<Observer> make_validator(const Plan& plan);
/// Appends to metrics.jsonl, after dropping any lines past `start`.
std::unique_ptr<Observer> make_metrics_log(const Plan& plan, const RunFolder& folder,
                                           const Position& start);
std::unique_ptr<Observer> make_progress_display(const Plan& plan, const Position& start);
/// Saves checkpoints, and the model at the end. It syncs `log` first, so no saved step lacks its
/// line.
std::unique_ptr<Observer> make_saver(const Plan& plan, const RunFolder& folder, Observer& log,
                                     const Position& start);

/// Whether OUT/model is there, in the type that the plan asks for.
bool is_exported(const Plan& plan, const RunFolder& folder);
/// Writes OUT/model.
void export_model(const Plan& plan, const RunFolder& folder, const Trainer& trainer);

}  // namespace ingot::train
