#pragma once

#include <vector>

#include "ops/op_set.h"

namespace ingot::optim {

/// Σx² of each, in fp64 on their device.
at::Tensor squares_of(const ops::Tensors& parts, const ops::OpSet& ops);

/// For each of some tensors, Σx² over all ranks, from the part that this rank counts. All ranks get
/// the same. Waits for the device.
std::vector<double> squared_norms(const ops::Tensors& parts, parallel::Group& ranks,
                                  const ops::OpSet& ops);

/// Adds up the ranks' fp64 `values`, and gives each the result.
std::vector<double> summed_over(const at::Tensor& values, parallel::Group& ranks);

}  // namespace ingot::optim
