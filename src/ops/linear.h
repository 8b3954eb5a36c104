#pragma once

#include "ops/dropout.h"

namespace ingot::ops {

/// A LoRA adapter: adds scale * dropout(x) Aᵀ Bᵀ to a projection's outputs from `first` on.
struct LowRank {
  int64_t first;
  Weight a;  // [r, in]
  Weight b;  // [outputs, r]
  double scale;
  Dropout dropout;
};

/// y = x Wᵀ + b.
struct Projection {
  Weight weight;  // [out, in]  in the type of x; may be a transposed view
  Weight bias;    // fp32 or that type; optional. One with fewer elements covers the first outputs.
  std::vector<LowRank> adapters;

  /// The two passes outside autograd, for fused ops to build on. A result goes into `room` if that
  /// is defined.
  at::Tensor apply(const at::Tensor& x, const at::Tensor& room = {}) const;
  void add_gradients(const at::Tensor& x, const at::Tensor& y_grad) const;
  at::Tensor input_grad(const at::Tensor& y_grad, const at::Tensor& room = {}) const;
};

/// Projects x [N, in]. Keeps x; the weight gradient goes from the product straight into its buffer.
at::Tensor linear(const at::Tensor& x, const Projection& projection);
at::Tensor linear_reference(const at::Tensor& x, const Projection& projection);

}  // namespace ingot::ops
