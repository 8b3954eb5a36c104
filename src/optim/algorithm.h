#pragma once

#include <string>
#include <vector>

#include "ops/op_set.h"
#include "optim/optim_config.h"

namespace ingot::optim {

/// What an algorithm updates in one call: flat fp32 buffers of neighbours with equal keys.
struct Span {
  params::Buffers buffers;
  std::vector<at::Tensor> state;  // in the order of Algorithm::state
  Hyper hyper;
};

struct Update {
  int64_t count;       // of this span's updates, this one included
  double rate_factor;  // the schedule's
  double grad_scale;   // clipping's, which the algorithm applies as it reads the gradient
};

/// An update rule. It knows nothing of models, schedules or checkpoints.
struct Algorithm {
  std::string name;
  /// Buffers of one number per weight. They start at zero and are checkpointed.
  std::vector<std::string> state;
  void (*apply)(const Span& span, const Update& update, const ops::OpSet& ops);
};

Algorithm adamw();

std::vector<std::string> algorithm_names();
const Algorithm& algorithm_named(const std::string& name);

}  // namespace ingot::optim
