#include "ops/mlp.h"

#include <ATen/TensorOperators.h>

#include "ops/gate.h"
#include "ops/kernel_choice.h"
#include "ops/tally.h"
#include "ops/views.h"

namespace ingot::ops {
namespace {

at::Tensor mlp_with(const at::Tensor& x, const Projection& widen, const Projection& down,
                    const MlpOptions& options, Gate gating) {
  const auto input = raw(x);
  const auto first = widen.apply(input);
  const auto kept = options.keep == Keep::kProjections ? first : at::Tensor();
  const auto backward = [=](const Tensors& grads) -> Tensors {
    const auto projected = kept.defined() ? kept : widen.apply(input);
    const auto grad = raw(grads[0]);
    const auto [gate, up] = halves_of(projected, options.gated);
    down.add_gradients(gating.backward(gate, up, options.activation, down.input_grad(grad), {}),
                       grad);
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
  return mlp_with(x, widen, down, options, kFusedGate);
}

at::Tensor mlp_portable(const at::Tensor& x, const Projection& widen, const Projection& down,
                        const MlpOptions& options) {
  return mlp_with(x, widen, down, options, kPortableGate);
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
    kernels_for(gates).activate_backward(
        {activation, matrix_of(gates), matrix_of(ups)},
        {matrix_of(grad), matrix_of(gate_grad), matrix_of(up_grad)});
    count_passes(gates, ups, grad, gate_grad, up_grad);
    return {gate_grad, up_grad};
  };
  return differentiable({gate, up}, {kFusedGate.forward(gates, ups, activation)}, backward)[0];
}

at::Tensor activate_reference(const at::Tensor& gate, const at::Tensor& up, Activation activation) {
  return up.defined() ? activated(gate, activation) * up : activated(gate, activation);
}

}  // namespace ingot::ops
