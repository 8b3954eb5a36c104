#pragma once

#include <ATen/core/Tensor.h>

namespace ingot::ops {

/// A hash of the low 32 bits of each int64, into 32 bits. It stands in for a generator, and gives
/// the same bits on every device.
at::Tensor scramble(at::Tensor x);

}  // namespace ingot::ops
