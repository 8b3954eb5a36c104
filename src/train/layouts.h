#pragma once

#include "train/plan.h"

// What a layout costs, by arithmetic alone.
namespace ingot::train {

/// What a rank sends in one step, on average. The micro-batch must be chosen.
double sent_bytes(const RunConfig& run, const Workload& work);

struct Layout {
  RunConfig run;
  MemoryEstimate memory;
  double sent_bytes;
};

/// With the plan's tensor and expert groups: for each way to cut its ranks into replicas, the
/// settings that fit and send least, if any fit.
std::vector<Layout> fitting_layouts(const Plan& plan);
/// The same for each other size of those groups that the model can take, in one replica.
std::vector<Layout> other_layouts(const Plan& plan);

}  // namespace ingot::train
