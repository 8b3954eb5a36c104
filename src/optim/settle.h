#pragma once

#include <map>

#include "optim/optim_config.h"

// Checks the optimizer's keys against the tensors that are trained, and fills in their defaults.
namespace ingot::optim {

struct Rates {
  double adamw;  // for fresh weights of this width
  double scale;  // of any optimizer's default
};

/// Refuses keys that clash, and warns of those that nothing reads. Returns the rates that it has
/// written into groups, by full key.
std::map<std::string, double> settle(OptimConfig& config,
                                     const std::vector<params::ParameterSpec>& trained,
                                     const Rates& rates, bool bf16_weights);

}  // namespace ingot::optim
