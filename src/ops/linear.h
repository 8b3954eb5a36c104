#pragma once

#include "ops/autograd.h"

namespace ingot::ops {

/// y = x Wᵀ + b.
struct Projection {
  Weight weight;  // [out, in]  in the type of x
  Weight bias;    // [out]      fp32 or that type; optional

  /// The two passes outside autograd, for fused ops to build on.
  at::Tensor apply(const at::Tensor& x) const;
  void add_gradients(const at::Tensor& x, const at::Tensor& y_grad) const;
  at::Tensor input_grad(const at::Tensor& y_grad) const;
};

/// Projects x [N, in]. Keeps x; the weight gradient goes from the product straight into its buffer.
at::Tensor linear(const at::Tensor& x, const Projection& projection);
at::Tensor linear_reference(const at::Tensor& x, const Projection& projection);

}  // namespace ingot::ops
