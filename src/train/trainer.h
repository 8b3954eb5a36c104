#pragma once

#include <functional>

#include "data/loader.h"
#include "model/balance.h"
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
  double flops = 0;
  double seconds = 0;                   // of steps and of waiting for their data
  std::vector<int64_t> expert_choices;  // as model::Balance::add_to keeps them
};

struct StepResult {
  double loss;      // the mean over the step's counted targets; NaN if there are none
  double loss_max;  // the largest mean of a micro-batch
  double z_loss;    // the mean of the weighted z term
  double grad_norm;
  double clip_factor;
  double lr;
  int64_t skipped_tensors;
  double seconds;
  double optimizer_seconds;  // the part of those after the backward passes
  double flops;
  double targets;                // that count, over all ranks
  Json fields = Json::object();  // the metrics that only some runs have
};

/// A gradient or a weight has stopped being finite.
class Diverged : public std::runtime_error {
 public:
  Diverged(int64_t step, std::string_view what);
};

/// The state of training, and the step that advances it. All ranks call each method.
class Trainer {
 public:
  /// The weights are unset until `start_fresh`, or until a checkpoint is loaded.
  explicit Trainer(const Plan& plan);

  /// Loads model.from, or draws fresh weights.
  void start_fresh();
  /// Makes room for the state that a run has at `start`, which the caller then loads.
  void start_at(const Position& start);

  /// Trains on the rows of the next step. Throws Diverged, having changed nothing, on a non-finite
  /// gradient. Weights and state stay as they are until `before_update` returns, whose time does
  /// not count.
  StepResult step(const data::Portion& rows, const std::function<void()>& before_update = {});

  /// Σw² of each parameter.
  std::vector<double> squared_weight_norms() const;
  /// Throws Diverged if an update has overflowed the weights.
  void require_finite_weights() const;

  model::Decoder model;
  optim::Optimizer optimizer;
  Position position;

 private:
  /// Sets what is trained in a step, and its window.
  void enter(int64_t step);
  /// One for each draw; a model that is not recurrent has one.
  std::vector<model::Depth> draw_depths(int64_t step) const;
  /// `before_wait` may queue more work on the device, which is done once this returns.
  StepResult find_gradients(const data::Portion& rows, int64_t step,
                            const std::vector<model::Depth>& depths, model::Balance* balance,
                            const std::function<void()>& before_wait);
  /// Adds a recurrent model's metrics, and throttles its loop.
  void account_for_loop(const std::vector<model::Depth>& depths, optim::StepUpdate& update,
                        StepResult& result) const;

  const Plan* plan_;
  const Phase* phase_ = nullptr;
};

}  // namespace ingot::train
