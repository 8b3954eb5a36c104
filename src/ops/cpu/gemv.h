#pragma once

#include "ops/cpu/matrix.h"

namespace ingot::ops::cpu {

/// out = a b, or out += a b, for an a and an `out` of one row with adjacent columns. Reads b once,
/// at the speed of memory. a and b have one type, and sums are in fp32.
void gemv(const Strided& out, const Strided& a, const Strided& b, bool accumulate);

}  // namespace ingot::ops::cpu
