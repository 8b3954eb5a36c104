#include "ops/norm.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/rms_norm.h>
#include <c10/core/GradMode.h>

#include "ops/collectives.h"
#include "ops/kernel_choice.h"
#include "ops/tally.h"
#include "ops/views.h"
#include "params/tensors.h"

namespace ingot::ops {
namespace {

/// Undefined if the norm has none.
at::Tensor tracked_gain(const Norm& norm) {
  if (!norm.gain) return {};
  const auto gain = tracked(norm.gain).to(sum_type(norm.gain.value));
  return norm.gain_is_offset ? gain + 1 : gain;
}

}  // namespace

at::Tensor Norm::wide_gain(const at::Tensor& like) const {
  if (!gain) return like.new_ones({like.size(-1)}, at::kFloat);
  return gain_is_offset ? gain.value.to(at::kFloat) + 1 : gain.value.to(at::kFloat);
}

at::Tensor Norm::reference(const at::Tensor& x) const {
  auto y = x.to(sum_type(x));
  if (centers) y = y - y.mean(-1, /*keepdim=*/true);
  const auto mean_square =
      spread == nullptr ? y.square().mean(-1, /*keepdim=*/true)
                        : sum_over(y.square().sum(-1, /*keepdim=*/true), *spread) / spread_width;
  y = y * (mean_square + eps).rsqrt();
  if (gain) y = y * tracked_gain(*this);
  return bias ? y + tracked(bias) : y;
}

AddNorm add_norm(const at::Tensor& residual, const at::Tensor& branch, const Norm& norm) {
  if (norm.spread != nullptr) return add_norm_reference(residual, branch, norm);
  const bool adds = branch.defined();
  const auto input = raw(residual);
  const auto addend = raw(branch);
  const auto gain = norm.wide_gain(input);
  TORCH_CHECK(
      residual.scalar_type() == at::kFloat && residual.size(1) == gain.numel() &&
          (!adds || (branch.sizes() == residual.sizes() && branch.scalar_type() == norm.type)),
      "add_norm: the branch or the gain does not fit a stream of ", residual.sizes());
  const auto bias = widened(norm.bias.value);
  const auto stream = adds ? input.new_empty(input.sizes()) : input;
  const auto normed = input.new_empty(input.sizes(), norm.type);
  const auto means = norm.centers ? input.new_empty({input.size(0)}) : at::Tensor();
  const auto scales = input.new_empty({input.size(0)});
  const auto normalize = [=, eps = norm.eps](const at::Tensor& first, const at::Tensor& second) {
    kernels_for(stream).norm({
        .residual = matrix_of(first),
        .branch = matrix_of(second),
        .gain = floats_of(gain),
        .bias = floats_of(bias),
        .eps = static_cast<float>(eps),
        .stream = matrix_of(stream),
        .normed = matrix_of(normed),
        .means = floats_of(means),
        .scales = floats_of(scales),
    });
    count_passes(first, second, second.defined() ? stream : second, normed);
  };
  normalize(input, addend);

  const auto backward = [=](const Tensors& grads) -> Tensors {
    const auto stream_grad = raw(grads[0]);
    const auto normed_grad =
        grads[1].defined() ? raw(grads[1]) : stream.new_zeros(stream.sizes(), norm.type);
    const auto residual_grad = stream.new_empty(stream.sizes());
    const bool rounds = adds && norm.type != at::kFloat;
    const auto rounded = rounds ? stream.new_empty(stream.sizes(), norm.type) : at::Tensor();
    const auto gain_grad = widened(norm.gain.grad);
    kernels_for(stream).norm_backward({
        .stream = matrix_of(stream),
        .means = floats_of(means),
        .scales = floats_of(scales),
        .gain = floats_of(gain),
        .normed_grad = matrix_of(normed_grad),
        .stream_grad = matrix_of(stream_grad),
        .residual_grad = matrix_of(residual_grad),
        .branch_grad = matrix_of(rounded),
        .gain_grad = floats_of(gain_grad),
    });
    count_passes(stream, normed_grad, stream_grad, residual_grad, rounded);
    if (!gain_grad.is_same(norm.gain.grad)) norm.gain.grad.copy_(gain_grad);
    if (norm.bias.grad.defined())
      norm.bias.grad.add_(normed_grad.sum(0, /*keepdim=*/false, at::kFloat));
    return {residual_grad, adds && !rounds ? residual_grad : rounded};
  };
  const auto outputs = differentiable({residual, branch}, {stream, normed}, backward);
  // On a GPU the further pass would cost more, beside its faster products.
  if (!stream.is_cpu()) return {outputs[0], outputs[1]};
  return {outputs[0], outputs[1], [=] { normalize(stream, {}); }};
}

at::Tensor shed_until_backward(const AddNorm& input, const at::Tensor& output) {
  if (!input.renew || !c10::GradMode::is_enabled()) return output;
  const auto normed = raw(input.normed);
  tensors::drop_memory(normed);
  // Of the nodes that are ready, autograd runs the latest. So this one also precedes a reader of
  // `normed` that `output` does not depend on.
  const auto backward = [normed, renew = input.renew](const Tensors& grads) {
    const Activity activity("add_norm");
    tensors::take_memory(normed);
    renew();
    return grads;
  };
  return differentiable({output}, {output.variable_data()}, backward)[0];
}

AddNorm add_norm_portable(const at::Tensor& residual, const at::Tensor& branch, const Norm& norm) {
  if (norm.spread != nullptr) return add_norm_reference(residual, branch, norm);
  const auto stream = branch.defined() ? residual + branch : residual;
  const auto gain = tracked_gain(norm);
  const auto bias = widened(tracked(norm.bias));
  if (norm.centers)
    return {stream, at::layer_norm(stream, stream.size(1), gain, bias, norm.eps).to(norm.type)};
  const auto normed = at::rms_norm(stream, stream.size(1),
                                   norm.gain ? std::optional(gain) : std::nullopt, norm.eps);
  return {stream, (norm.bias ? normed + bias : normed).to(norm.type)};
}

AddNorm add_norm_reference(const at::Tensor& residual, const at::Tensor& branch, const Norm& norm) {
  const auto stream = branch.defined() ? residual + branch : residual;
  return {stream, norm.reference(stream).to(norm.type)};
}

}  // namespace ingot::ops
