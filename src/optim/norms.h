#pragma once

#include <vector>

#include "ops/op_set.h"

namespace ingot::optim {

/// For each of some tensors, Σx² over all ranks, from the part that this rank keeps. All ranks get
/// the same. Waits for the device.
std::vector<double> squared_norms(const ops::Tensors& parts, const parallel::Groups& groups,
                                  const ops::OpSet& ops);

/// Adds up fp64 `values` of the first replica's ranks, and gives every rank the result.
std::vector<double> summed_over_shards(const at::Tensor& values, const parallel::Groups& groups);

}  // namespace ingot::optim
