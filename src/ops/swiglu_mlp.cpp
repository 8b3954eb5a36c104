#include "ops/swiglu_mlp.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/silu.h>

#include "ops/cpu/swiglu.h"
#include "ops/views.h"

namespace ingot::ops {

at::Tensor swiglu_mlp(const at::Tensor& x, const Projection& gate_up, const Projection& down) {
  const auto input = raw(x);
  const auto projected = gate_up.apply(input);
  const auto hidden = input.new_empty({input.size(0), projected.size(1) / 2});
  cpu::swiglu(matrix_of(projected), matrix_of(hidden));

  return differentiable({x}, {down.apply(hidden)}, [=](const Tensors& grads) -> Tensors {
    const auto grad = raw(grads[0]);
    const auto recomputed = down.input_grad(grad);
    cpu::swiglu_backward(matrix_of(projected), matrix_of(recomputed));
    down.add_gradients(recomputed, grad);
    gate_up.add_gradients(input, projected);
    return {gate_up.input_grad(projected)};
  })[0];
}

at::Tensor swiglu_mlp_reference(const at::Tensor& x, const Projection& gate_up,
                                const Projection& down) {
  const auto halves = linear_reference(x, gate_up).chunk(2, 1);
  return linear_reference(at::silu(halves[0]) * halves[1], down);
}

}  // namespace ingot::ops
