#include "ops/mlp.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/gelu_backward.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/sigmoid_backward.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/silu_backward.h>
#include <ATen/ops/threshold_backward.h>

#include "ops/views.h"

namespace ingot::ops {
namespace {

/// Both take the projections and return the hidden values. The backward pass also turns the
/// projections into their gradient, and may overwrite `hidden_grad`.
struct Gate {
  at::Tensor (*forward)(const at::Tensor& gate, const at::Tensor& up, Activation activation);
  at::Tensor (*backward)(at::Tensor gate, at::Tensor up, Activation activation,
                         const at::Tensor& hidden_grad);
};

at::Tensor gate_cpu(const at::Tensor& gate, const at::Tensor& up, Activation activation) {
  auto hidden = gate.new_empty(gate.sizes());
  cpu::activate({activation, matrix_of(gate), matrix_of(up), matrix_of(hidden)});
  return hidden;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): ATen's out arguments are not const
at::Tensor gate_backward_cpu(at::Tensor gate, at::Tensor up, Activation activation,
                             const at::Tensor& hidden_grad) {
  cpu::activate_backward({activation, matrix_of(gate), matrix_of(up), matrix_of(hidden_grad)},
                         {matrix_of(hidden_grad), matrix_of(gate), matrix_of(up)});
  return hidden_grad;
}

const char* gelu_kind(Activation activation) {
  return activation == Activation::kGeluTanh ? "tanh" : "none";
}

at::Tensor activated(const at::Tensor& x, Activation activation) {
  if (activation == Activation::kSilu) return at::silu(x);
  if (activation == Activation::kRelu) return x.relu();
  return activation == Activation::kSigmoid ? x.sigmoid() : at::gelu(x, gelu_kind(activation));
}

at::Tensor gate_portable(const at::Tensor& gate, const at::Tensor& up, Activation activation) {
  const auto opened = activated(gate, activation);
  return up.defined() ? opened.mul_(up) : opened;
}

at::Tensor gate_backward_portable(at::Tensor gate, at::Tensor up, Activation activation,
                                  const at::Tensor& hidden_grad) {
  const auto opened = activated(gate, activation);
  auto hidden = up.defined() ? opened * up : opened;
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

at::Tensor mlp_with(const at::Tensor& x, const Projection& widen, const Projection& down,
                    const MlpOptions& options, Gate gating) {
  const auto input = raw(x);
  const auto first = widen.apply(input);
  const auto kept = options.keep == Keep::kProjections ? first : at::Tensor();
  const auto backward = [=](const Tensors& grads) -> Tensors {
    const auto projected = kept.defined() ? kept : widen.apply(input);
    const auto grad = raw(grads[0]);
    const auto [gate, up] = halves_of(projected, options.gated);
    down.add_gradients(gating.backward(gate, up, options.activation, down.input_grad(grad)), grad);
    widen.add_gradients(input, projected);
    return {widen.input_grad(projected)};
  };
  const auto [gate, up] = halves_of(first, options.gated);
  return differentiable({x}, {down.apply(gating.forward(gate, up, options.activation))},
                        backward)[0];
}

}  // namespace

std::pair<at::Tensor, at::Tensor> halves_of(const at::Tensor& projected, bool gated) {
  if (!gated) return {projected, {}};
  const auto halves = projected.chunk(2, 1);
  return {halves[0], halves[1]};
}

at::Tensor mlp(const at::Tensor& x, const Projection& widen, const Projection& down,
               const MlpOptions& options) {
  return mlp_with(x, widen, down, options, {gate_cpu, gate_backward_cpu});
}

at::Tensor mlp_portable(const at::Tensor& x, const Projection& widen, const Projection& down,
                        const MlpOptions& options) {
  return mlp_with(x, widen, down, options, {gate_portable, gate_backward_portable});
}

at::Tensor mlp_reference(const at::Tensor& x, const Projection& widen, const Projection& down,
                         const MlpOptions& options) {
  const auto [gate, up] = halves_of(linear_reference(x, widen), options.gated);
  return linear_reference(activate_reference(gate, up, options.activation), down);
}

at::Tensor activate(const at::Tensor& gate, const at::Tensor& up, Activation activation) {
  const auto gates = raw_rows(gate);
  const auto ups = raw_rows(up);
  const auto backward = [=](const Tensors& grads) -> Tensors {
    const auto grad = raw_rows(grads[0]);
    const auto gate_grad = gates.new_empty(gates.sizes());
    const auto up_grad = ups.defined() ? ups.new_empty(ups.sizes()) : ups;
    cpu::activate_backward({activation, matrix_of(gates), matrix_of(ups)},
                           {matrix_of(grad), matrix_of(gate_grad), matrix_of(up_grad)});
    return {gate_grad, up_grad};
  };
  return differentiable({gate, up}, {gate_cpu(gates, ups, activation)}, backward)[0];
}

at::Tensor activate_reference(const at::Tensor& gate, const at::Tensor& up, Activation activation) {
  return up.defined() ? activated(gate, activation) * up : activated(gate, activation);
}

}  // namespace ingot::ops
