#pragma once

#include "model/cost.h"
#include "optim/subject.h"
#include "train/memory.h"

namespace ingot::train {

/// What is trained in a stretch of the run, and how.
struct Phase {
  params::Names frozen;
  std::vector<optim::Subject> subjects;
  model::PassFlops flops;
};

/// The tensors that `train.only` leaves out, which LoRA's adapters never are. A pattern that
/// matches nothing is an InputError.
params::Names frozen_tensors(const RunConfig& run, const std::vector<params::UnitSpec>& units);

/// One phase, or two under `train.only_steps`. A tensor has the same owner in both.
std::vector<Phase> phases_of(const RunConfig& run, const Workload& work,
                             const params::Names& frozen);

}  // namespace ingot::train
