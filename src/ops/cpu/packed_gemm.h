#pragma once

#include "ops/cpu/matrix.h"

namespace ingot::ops::cpu {

/// out = a b, or out += a b, with sums in fp32. No size is 0, and `out` has adjacent columns.
/// Its blocks suit AMD's caches. The order of its sums depends on the thread count.
///
/// False, with nothing done, for bf16 that it cannot multiply in pairs: on a processor that does
/// not, at an odd depth, or where a pair would straddle two words.
[[nodiscard]] bool packed_gemm(const Strided& out, const Strided& a, const Strided& b,
                               bool accumulate);

}  // namespace ingot::ops::cpu
