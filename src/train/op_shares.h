#pragma once

#include "base/json.h"
#include "ops/tally.h"

namespace ingot::train {

/// The table of `bench --profile`, largest share first. Each row has `op`, `share` and `seconds` a
/// step. One whose kernels report their work also has `flops_per_second` or `bytes_per_second`,
/// whichever limits it at the `best` rates, and that rate's share `of_bound`.
Json op_shares(const std::map<std::string, ops::Tally::Row>& rows, int64_t steps, ops::Work best);

}  // namespace ingot::train
