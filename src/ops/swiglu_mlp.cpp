#include "ops/swiglu_mlp.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/silu_backward.h>

#include "ops/cpu/swiglu.h"
#include "ops/views.h"

namespace ingot::ops {
namespace {

/// Both take the projections [N, 2I], and return silu(gate) * up. The backward pass also turns the
/// projections into their gradient, and may overwrite `hidden_grad`.
struct Gate {
  at::Tensor (*forward)(const at::Tensor& projected);
  at::Tensor (*backward)(const at::Tensor& projected, const at::Tensor& hidden_grad);
};

at::Tensor gate_cpu(const at::Tensor& projected) {
  auto hidden = projected.new_empty({projected.size(0), projected.size(1) / 2});
  cpu::swiglu(matrix_of(projected), matrix_of(hidden));
  return hidden;
}

at::Tensor gate_backward_cpu(const at::Tensor& projected, const at::Tensor& hidden_grad) {
  cpu::swiglu_backward(matrix_of(projected), matrix_of(hidden_grad));
  return hidden_grad;
}

at::Tensor gate_portable(const at::Tensor& projected) {
  const auto halves = projected.chunk(2, 1);
  return at::silu(halves[0]).mul_(halves[1]);
}

at::Tensor gate_backward_portable(const at::Tensor& projected, const at::Tensor& hidden_grad) {
  auto halves = projected.chunk(2, 1);
  at::Tensor& gate = halves[0];
  at::Tensor& up = halves[1];
  const auto opened = at::silu(gate);
  auto hidden = opened * up;
  at::silu_backward_out(gate, hidden_grad * up, gate);
  at::mul_out(up, hidden_grad, opened);
  return hidden;
}

at::Tensor gated_mlp(const at::Tensor& x, const Projection& gate_up, const Projection& down,
                     Keep keep, Gate gate) {
  const auto input = raw(x);
  const auto first = gate_up.apply(input);
  const auto kept = keep == Keep::kProjections ? first : at::Tensor();
  const auto backward = [=](const Tensors& grads) -> Tensors {
    const auto projected = kept.defined() ? kept : gate_up.apply(input);
    const auto grad = raw(grads[0]);
    down.add_gradients(gate.backward(projected, down.input_grad(grad)), grad);
    gate_up.add_gradients(input, projected);
    return {gate_up.input_grad(projected)};
  };
  return differentiable({x}, {down.apply(gate.forward(first))}, backward)[0];
}

}  // namespace

at::Tensor swiglu_mlp(const at::Tensor& x, const Projection& gate_up, const Projection& down,
                      Keep keep) {
  return gated_mlp(x, gate_up, down, keep, {gate_cpu, gate_backward_cpu});
}

at::Tensor swiglu_mlp_portable(const at::Tensor& x, const Projection& gate_up,
                               const Projection& down, Keep keep) {
  return gated_mlp(x, gate_up, down, keep, {gate_portable, gate_backward_portable});
}

at::Tensor swiglu_mlp_reference(const at::Tensor& x, const Projection& gate_up,
                                const Projection& down, Keep /*keep*/) {
  const auto halves = linear_reference(x, gate_up).chunk(2, 1);
  return linear_reference(at::silu(halves[0]) * halves[1], down);
}

}  // namespace ingot::ops
