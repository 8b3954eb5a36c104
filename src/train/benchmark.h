#pragma once

#include <optional>

#include "base/json.h"
#include "train/plan.h"

namespace ingot::train {

struct BenchmarkOptions {
  int64_t warmup = 1;            // steps before the timed ones
  std::optional<int64_t> steps;  // timed; by default at least 3, for about 5 seconds
  bool profile = false;          // then take half as many again, and tally their ops
};

/// Times whole optimizer steps on random tokens, and returns the figures of `ingot bench`.
Json run_benchmark(Plan plan, const BenchmarkOptions& options);

}  // namespace ingot::train
