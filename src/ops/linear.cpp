#include "ops/linear.h"

#include <ATen/TensorOperators.h>

#include "ops/gemm.h"

namespace ingot::ops {

at::Tensor Projection::apply(const at::Tensor& x) const {
  const auto y = gemm(x, weight.value.t());
  return bias ? y.add_(bias.value) : y;
}

void Projection::add_gradients(const at::Tensor& x, const at::Tensor& y_grad) const {
  if (weight.grad.defined()) gemm_add(weight.grad, y_grad.t(), x);
  if (bias.grad.defined()) bias.grad.add_(y_grad.sum(0, /*keepdim=*/false, at::kFloat));
}

at::Tensor Projection::input_grad(const at::Tensor& y_grad) const {
  return gemm(y_grad, weight.value);
}

at::Tensor linear(const at::Tensor& x, const Projection& projection) {
  const auto input = raw(x);
  return differentiable({x}, {projection.apply(input)}, [=](const Tensors& grads) -> Tensors {
    const auto grad = raw(grads[0]);
    projection.add_gradients(input, grad);
    return {projection.input_grad(grad)};
  })[0];
}

at::Tensor linear_reference(const at::Tensor& x, const Projection& projection) {
  const auto y = x.mm(tracked(projection.weight).t());
  return projection.bias ? (y + tracked(projection.bias)).to(x.scalar_type()) : y;
}

}  // namespace ingot::ops
