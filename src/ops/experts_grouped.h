#pragma once

#include "ops/experts.h"

namespace ingot::ops {

/// What `experts` does with a GPU's kernels. The slots are sorted there, and each step takes the
/// rows of all experts at once. It waits for the device once, for the experts' counts.
at::Tensor experts_grouped(const at::Tensor& x, const at::Tensor& choices,
                           const at::Tensor& weights, const std::vector<Expert>& experts,
                           const MlpOptions& options);

}  // namespace ingot::ops
