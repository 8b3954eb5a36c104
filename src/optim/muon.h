#pragma once

#include "optim/algorithm.h"

namespace ingot::optim {

/// Brings the singular values of a contiguous fp32 matrix near 1. May overwrite it.
at::Tensor orthogonalize(const at::Tensor& matrix, const MuonKeys& keys, const ops::OpSet& ops);

}  // namespace ingot::optim
