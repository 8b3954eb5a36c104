#include "ops/linear.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/constant_pad_nd.h>

#include "ops/gemm.h"

namespace ingot::ops {
namespace {

at::Tensor outputs_of(const LowRank& adapter, const at::Tensor& y) {
  return y.narrow(1, adapter.first, adapter.b.value.size(0));
}

at::Tensor bottleneck(const LowRank& adapter, const at::Tensor& kept_x) {
  return gemm(kept_x, adapter.a.value.t()).mul_(adapter.scale);
}

at::Tensor bottleneck_grad(const LowRank& adapter, const at::Tensor& y_grad) {
  return gemm(outputs_of(adapter, y_grad), adapter.b.value).mul_(adapter.scale);
}

/// y, with `part` added to its columns from `first` on.
at::Tensor add_columns(const at::Tensor& y, const at::Tensor& part, int64_t first) {
  return y + at::constant_pad_nd(part, {first, y.size(1) - first - part.size(-1)});
}

}  // namespace

at::Tensor Projection::apply(const at::Tensor& x, const at::Tensor& room) const {
  auto y = gemm(x, weight.value.t(), room);
  if (bias) y.narrow(1, 0, bias.value.numel()).add_(bias.value);
  for (const LowRank& adapter : adapters) {
    gemm_add(outputs_of(adapter, y), bottleneck(adapter, dropped(x, adapter.dropout)),
             adapter.b.value.t());
  }
  return y;
}

void Projection::add_gradients(const at::Tensor& x, const at::Tensor& y_grad) const {
  if (weight.grad.defined()) gemm_add(weight.grad, y_grad.t(), x);
  if (bias.grad.defined()) {
    bias.grad.add_(y_grad.narrow(1, 0, bias.grad.numel()).sum(0, /*keepdim=*/false, at::kFloat));
  }
  for (const LowRank& adapter : adapters) {
    const auto kept = dropped(x, adapter.dropout);
    if (adapter.a.grad.defined())
      gemm_add(adapter.a.grad, bottleneck_grad(adapter, y_grad).t(), kept);
    if (adapter.b.grad.defined())
      gemm_add(adapter.b.grad, outputs_of(adapter, y_grad).t(), bottleneck(adapter, kept));
  }
}

at::Tensor Projection::input_grad(const at::Tensor& y_grad, const at::Tensor& room) const {
  auto grad = gemm(y_grad, weight.value, room);
  for (const LowRank& adapter : adapters) {
    const auto narrow = bottleneck_grad(adapter, y_grad);
    if (adapter.dropout.is_on()) {
      grad.add_(dropped(gemm(narrow, adapter.a.value), adapter.dropout));
    } else {
      gemm_add(grad, narrow, adapter.a.value);
    }
  }
  return grad;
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
  auto y = x.mm(tracked(projection.weight).t());
  if (projection.bias) y = add_columns(y, tracked(projection.bias), 0);
  for (const LowRank& adapter : projection.adapters) {
    const auto narrow = dropout_reference(x, adapter.dropout).mm(tracked(adapter.a).t());
    y = add_columns(y, narrow.mm(tracked(adapter.b).t()) * adapter.scale, adapter.first);
  }
  return y.to(x.scalar_type());
}

}  // namespace ingot::ops
