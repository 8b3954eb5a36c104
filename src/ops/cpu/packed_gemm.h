#pragma once

#include "ops/cpu/matrix.h"

namespace ingot::ops::cpu {

/// out = a b, or out += a b, all in fp32. No size is 0, and `out` has adjacent columns.
/// Its blocks suit a core with 512 KB of cache. The order of its sums depends on the thread count.
void packed_gemm(const Strided& out, const Strided& a, const Strided& b, bool accumulate);

}  // namespace ingot::ops::cpu
