#pragma once

#include <vector>

#include "sweep/yardstick.h"

namespace ingot::sweep {

/// The content of summary.json, from what the runs have logged so far. docs/sweep.md lists the
/// fields. A figure that does not exist is null.
Json summarize(const Grid& grid, const std::vector<Run>& runs, const Yardstick& yardstick);

}  // namespace ingot::sweep
