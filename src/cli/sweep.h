#pragma once

#include "cli/ranks.h"
#include "sweep/timing.h"

namespace ingot::cli {

/// `bench --sweep`. It fills in the options' program.
ExitStatus bench_each(sweep::TimingOptions options, const Ranks& ranks);

}  // namespace ingot::cli
