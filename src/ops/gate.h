#pragma once

#include <ATen/core/Tensor.h>

#include "ops/cpu/activation.h"

// What lies between an MLP's two products, outside autograd.
namespace ingot::ops {

/// Factors on the rows of an MLP's output. Both are [N] and fp32, or undefined.
struct RowWeights {
  at::Tensor value;
  at::Tensor grad;  // written
};

/// Both take the projections and return the hidden values. The backward pass also turns the
/// projections into their gradient, and may overwrite `hidden_grad`. It takes that gradient without
/// the rows' weights, and applies them to all that it gives.
struct Gate {
  at::Tensor (*forward)(const at::Tensor& gate, const at::Tensor& up, cpu::Activation activation);
  at::Tensor (*backward)(at::Tensor gate, at::Tensor up, cpu::Activation activation,
                         const at::Tensor& hidden_grad, const RowWeights& weights);
};

extern const Gate kFusedGate;
extern const Gate kPortableGate;

/// In plain ATen ops.
at::Tensor activated(const at::Tensor& x, cpu::Activation activation);

}  // namespace ingot::ops
