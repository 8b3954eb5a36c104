#pragma once

#include "ops/cpu/matrix.h"

namespace ingot::ops::cpu {

/// out = a b, or out += a b, summed in fp32. Returns false, having done nothing, if the build has
/// no oneDNN or it has no fast code for these types on this processor.
bool onednn_gemm(const Strided& out, const Strided& a, const Strided& b, bool accumulate);

/// Whether bf16 products run on instructions made for them, rather than being emulated.
bool has_native_bf16();

}  // namespace ingot::ops::cpu
