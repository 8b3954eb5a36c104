#include "ops/gate.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/gelu_backward.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/sigmoid_backward.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/silu_backward.h>
#include <ATen/ops/threshold_backward.h>

#include "ops/kernel_choice.h"
#include "ops/tally.h"
#include "ops/views.h"

namespace ingot::ops {
namespace {

using cpu::Activation;

at::Tensor gate_fused(const at::Tensor& gate, const at::Tensor& up, Activation activation) {
  auto hidden = gate.new_empty(gate.sizes());
  kernels_for(gate).activate({activation, matrix_of(gate), matrix_of(up), matrix_of(hidden)});
  count_passes(gate, up, hidden);
  return hidden;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): ATen's out arguments are not const
at::Tensor gate_backward_fused(at::Tensor gate, at::Tensor up, Activation activation,
                               const at::Tensor& hidden_grad, const RowWeights& weights) {
  kernels_for(gate).activate_backward(
      {activation, matrix_of(gate), matrix_of(up), matrix_of(hidden_grad)},
      {matrix_of(hidden_grad), matrix_of(gate), matrix_of(up), floats_of(weights.value),
       floats_of(weights.grad)});
  count_passes(gate, gate, up, up, hidden_grad, hidden_grad);
  return hidden_grad;
}

const char* gelu_kind(Activation activation) {
  return activation == Activation::kGeluTanh ? "tanh" : "none";
}

at::Tensor gate_portable(const at::Tensor& gate, const at::Tensor& up, Activation activation) {
  const auto opened = activated(gate, activation);
  return up.defined() ? opened.mul_(up) : opened;
}

at::Tensor gate_backward_portable(at::Tensor gate, at::Tensor up, Activation activation,
                                  const at::Tensor& hidden_grad, const RowWeights& weights) {
  const auto opened = activated(gate, activation);
  auto hidden = up.defined() ? opened * up : opened;
  if (weights.value.defined()) {
    weights.grad.copy_((widened(hidden) * hidden_grad).sum(1));
    const auto factors = weights.value.unsqueeze(1);
    hidden_grad.mul_(factors);
    hidden = hidden.clone().mul_(factors);
  }
  const auto grad = up.defined() ? hidden_grad * up : hidden_grad;
  if (activation == Activation::kSilu) {
    at::silu_backward_out(gate, grad, gate);
  } else if (activation == Activation::kRelu) {
    at::threshold_backward_out(gate, grad, opened, 0);
  } else if (activation == Activation::kSigmoid) {
    at::sigmoid_backward_out(gate, grad, opened);
  } else {
    gate.copy_(at::gelu_backward(grad, gate, gelu_kind(activation)));
  }
  if (up.defined()) at::mul_out(up, hidden_grad, opened);
  return hidden;
}

}  // namespace

const Gate kFusedGate{gate_fused, gate_backward_fused};
const Gate kPortableGate{gate_portable, gate_backward_portable};

at::Tensor activated(const at::Tensor& x, Activation activation) {
  if (activation == Activation::kSilu) return at::silu(x);
  if (activation == Activation::kRelu) return x.relu();
  return activation == Activation::kSigmoid ? x.sigmoid() : at::gelu(x, gelu_kind(activation));
}

}  // namespace ingot::ops
