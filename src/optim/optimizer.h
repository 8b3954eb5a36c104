#pragma once

#include <map>
#include <vector>

#include "optim/algorithm.h"

namespace ingot::optim {

/// The gradients of a step, before anything is applied.
struct GradientCheck {
  double norm = 0;  // over the tensors that are not skipped, a tied one once
  /// Tensors whose gradient is not finite, and which `skip_nonfinite` lets sit this step out.
  std::vector<std::string> skipped;
  /// The first of the others whose gradient is not finite; "" if there is none.
  std::string bad_tensor;
};

struct StepUpdate {
  int64_t step;        // of the run, from 1
  double rate_factor;  // the schedule's
  double grad_scale;   // clipping's
  std::vector<std::string> skipped;
};

/// Gives each parameter of a store its group's algorithm and state. Only this writes weights.
class Optimizer {
 public:
  /// `seed` decides stochastic rounding.
  Optimizer(const OptimConfig& config, const params::Store& store, const ops::OpSet& ops,
            uint64_t seed);

  /// Waits for the device.
  GradientCheck check_gradients() const;
  void apply(const StepUpdate& update);

  /// Views named TENSOR/STATE, each in its tensor's shape.
  const params::NamedTensors& state() const { return state_; }

  /// By tensor, the steps of the run that did not update it, if there were any. Bias corrections
  /// count only a tensor's own updates. It is part of the state.
  std::map<std::string, int64_t> missed_steps;

 private:
  /// Neighbours with equal keys. They are updated in one call unless something sets them apart.
  struct Run {
    Span whole;
    std::vector<std::pair<std::string, Span>> members;
  };

  int64_t missed(const std::string& name) const;

  const ops::OpSet* ops_;
  uint64_t seed_;
  std::vector<Run> runs_;
  params::NamedTensors state_;
};

/// What an Optimizer would allocate for weights of this type.
double state_bytes(const OptimConfig& config, const std::vector<params::UnitSpec>& units,
                   at::ScalarType weight_type);

}  // namespace ingot::optim
