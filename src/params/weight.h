#pragma once

#include <ATen/core/Tensor.h>

namespace ingot::params {

/// A parameter as an op takes it. Autograd does not track it: the op adds to `grad` itself.
struct Weight {
  at::Tensor value;
  at::Tensor grad;  // fp32 or bf16, of the same shape; undefined if the parameter is not trained

  explicit operator bool() const { return value.defined(); }
};

}  // namespace ingot::params
