#pragma once

#include <cstdint>
#include <vector>

#include "sweep/child.h"

namespace ingot::sweep {

/// The most that any run needs.
struct Demand {
  int64_t jobs = 1;
  int64_t ranks = 1;
  int64_t threads = 0;  // of a rank, if a run sets them
  int64_t gpus = 0;     // that are visible, if a run uses them
  double memory_bytes = 0;
};

/// For each run that is to go on at once, the variables that give it its own GPUs and its share of
/// the cores. There are fewer than `jobs`, and a warning, if the GPUs do not go round.
std::vector<Variables> share_machine(const Demand& demand, int64_t cores);

}  // namespace ingot::sweep
