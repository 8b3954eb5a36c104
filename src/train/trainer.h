#pragma once

#include "data/loader.h"
#include "model/decoder.h"
#include "optim/optimizer.h"
#include "train/plan.h"

namespace ingot::train {

/// How far a run has come. With the weights and the optimizer's state, it is all that a resume
/// needs.
struct Position {
  int64_t step = 0;
  int64_t rows = 0;
  int64_t tokens = 0;
  Json data;  // the loader's position
};

struct StepResult {
  double loss;    // the mean over the step's counted targets; NaN if there are none
  double z_loss;  // the same, of the weighted z term
  double grad_norm;
  double lr;
  double seconds;
};

/// The loss or the weights have stopped being finite numbers.
class Diverged : public std::runtime_error {
 public:
  Diverged(int64_t step, std::string_view what);
};

/// The state of training, and the step that advances it.
class Trainer {
 public:
  /// The weights are unset until `start_fresh`, or until a checkpoint is loaded.
  explicit Trainer(const Plan& plan);

  /// Loads model.from, or draws fresh weights.
  void start_fresh();

  /// Trains on the rows of the next step. Throws Diverged, having changed nothing, on a non-finite
  /// gradient.
  StepResult step(const data::Portion& rows);

  /// Throws Diverged if an update has overflowed the weights.
  void require_finite_weights() const;

  model::Decoder model;
  optim::Optimizer optimizer;
  Position position;

 private:
  const Plan* plan_;
};

}  // namespace ingot::train
