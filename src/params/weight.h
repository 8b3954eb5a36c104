#pragma once

#include <ATen/core/Tensor.h>

namespace ingot::params {

/// A parameter as an op takes it. Autograd does not track it: the op adds to `grad` itself.
struct Weight {
  at::Tensor value;
  at::Tensor grad;  // fp32 or bf16, of the same shape; undefined if the parameter is not trained

  explicit operator bool() const { return value.defined(); }

  /// Views of both. What is undefined stays so.
  Weight flat() const {
    return viewed([](const at::Tensor& x) { return x.view(-1); });
  }
  Weight transposed() const {
    return viewed([](const at::Tensor& x) { return x.t(); });
  }

 private:
  Weight viewed(at::Tensor (*view)(const at::Tensor&)) const {
    return {value.defined() ? view(value) : value, grad.defined() ? view(grad) : grad};
  }
};

}  // namespace ingot::params
