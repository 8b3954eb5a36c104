#pragma once

#include <ATen/core/Tensor.h>

// Products that skip what symmetry or zeros make needless, a band of rows at a time. They take
// what ops/gemm.h takes, and return fp32. A GPU gets one whole product.
namespace ingot::ops {

/// Unset, with the shape of a matrix and its order in memory.
at::Tensor laid_out_like(const at::Tensor& x);

/// Rounds an fp32 result to the values of bf16, in place, and returns it.
at::Tensor round_in_place(const at::Tensor& dense);

/// x xᵀ.
at::Tensor gram(const at::Tensor& x);

/// u x and uᵀ x, for an upper triangular u, laid out like x.
at::Tensor upper_times(const at::Tensor& u, const at::Tensor& x);
at::Tensor upper_transposed_times(const at::Tensor& u, const at::Tensor& x);
/// u v, both upper triangular.
at::Tensor upper_times_upper(const at::Tensor& u, const at::Tensor& v);

}  // namespace ingot::ops
