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
  /// Metrics that earlier observers add. They make the step a logged one.
  Json extra = Json::object();

  int64_t step() const { return trainer.position.step; }
  bool due(int64_t interval) const { return is_due(step(), interval); }

  /// An interval of 0 is never due.
  static bool is_due(int64_t step, int64_t interval) {
    return interval > 0 && step % interval == 0;
  }
};

/// Everything in a run other than the step itself. Observers never change the weights.
class Observer {
 public:
  virtual ~Observer() = default;
  /// Before the rows of `step` are asked for.
  virtual void before_step(int64_t /*step*/) {}
  /// The gradients are complete and not yet clipped. The trainer's position is still the last step.
  virtual void before_update(const Trainer& /*trainer*/) {}
  virtual void after_step(StepEvent& event) = 0;
};

/// The `valid_` metrics and the tasks' of the model as it is; empty if the run scores nothing.
Json validate(const Plan& plan, const Trainer& trainer);
/// Adds those to the steps that are due.
std::unique_ptr<Observer> make_validator(const Plan& plan);
/// Keeps the model with the lowest validation loss.
std::unique_ptr<Observer> make_best_keeper(const Plan& plan, const RunFolder& folder);
/// Appends to tensor_stats.jsonl, and adds the `weight_rms/` metrics.
std::unique_ptr<Observer> make_tensor_stats(const Plan& plan, const RunFolder& folder);
std::unique_ptr<Observer> make_progress_display(const Plan& plan, const Position& start);
/// Writes traces and memory snapshots. It knows the owners of only the tensors made after it.
std::unique_ptr<Observer> make_profiler(const Plan& plan, const RunFolder& folder);

}  // namespace ingot::train
