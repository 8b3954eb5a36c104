#pragma once

#include "sweep/runner.h"

namespace ingot::sweep {

struct SweepOptions {
  GridOptions grid;
  fs::path out;
  Renewal renewal = Renewal::kNone;
  RunnerOptions runner;
};

/// kFailed if a run has failed, or all have diverged.
enum class Outcome { kDone, kStopped, kFailed };

/// Checks all runs, trains those that `out` lacks, and prints and writes their comparison.
Outcome run_sweep(const SweepOptions& options, const Planner& planner);

}  // namespace ingot::sweep
