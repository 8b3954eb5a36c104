#pragma once

#include <ATen/core/Tensor.h>

// Matrix products outside autograd, on any device.
// a [M, K] and b [K, N] are both fp32 or both bf16, and out [M, N] has their type or fp32. Any of
// them may be a transposed view. Any size may be 0. Sums are in fp32.
namespace ingot::ops {

/// out = a b.
void gemm_into(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b);
/// out += a b, with no temporary.
void gemm_add(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b);
/// a b, in `room` if that is defined, and else in their type.
at::Tensor gemm(const at::Tensor& a, const at::Tensor& b, const at::Tensor& room = {});

/// Whether products of such a tensor are offered to ingot's own packed kernel.
bool packs_products(const at::Tensor& a);
/// `gemm_into` without that kernel.
void library_gemm_into(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b);

}  // namespace ingot::ops
