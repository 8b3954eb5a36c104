#pragma once

#include <vector>

#include "optim/algorithm.h"

namespace ingot::optim {

/// Gives each parameter of a store its group's algorithm and state. Only this writes weights.
class Optimizer {
 public:
  Optimizer(const OptimConfig& config, const params::Store& store, const ops::OpSet& ops);

  /// Over all parameters, a tied one once. It waits for the device.
  double gradient_norm() const;
  void apply(const Update& update);

  /// Views named TENSOR/STATE, each in its tensor's shape.
  const params::NamedTensors& state() const { return state_; }

 private:
  const ops::OpSet* ops_;
  std::vector<Span> spans_;
  params::NamedTensors state_;
};

/// What an Optimizer would allocate.
double state_bytes(const OptimConfig& config, const std::vector<params::UnitSpec>& units);

}  // namespace ingot::optim
