#include "ops/rms_norm.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/rms_norm.h>

#include "ops/cpu/rms_norm.h"
#include "ops/views.h"

namespace ingot::ops {

AddRmsNorm add_rms_norm(const at::Tensor& residual, const at::Tensor& branch, const RmsNorm& norm) {
  const bool adds = branch.defined();
  TORCH_CHECK(
      residual.scalar_type() == at::kFloat && residual.size(1) == norm.gain.value.numel() &&
          (!adds || (branch.sizes() == residual.sizes() && branch.scalar_type() == norm.type)),
      "add_rms_norm: the branch or the gain does not fit a stream of ", residual.sizes());
  const auto input = raw(residual);
  const auto addend = raw(branch);
  const auto gain = norm.gain.value.to(at::kFloat);
  const auto stream = adds ? input.new_empty(input.sizes()) : input;
  const auto normed = input.new_empty(input.sizes(), norm.type);
  const auto scales = input.new_empty({input.size(0)});
  cpu::rms_norm({
      .residual = matrix_of(input),
      .branch = matrix_of(addend),
      .gain = gain.const_data_ptr<float>(),
      .eps = static_cast<float>(norm.eps),
      .stream = matrix_of(stream),
      .normed = matrix_of(normed),
      .scales = scales.mutable_data_ptr<float>(),
  });

  const auto backward = [=](const Tensors& grads) -> Tensors {
    const auto stream_grad = raw(grads[0]);
    const auto normed_grad =
        grads[1].defined() ? raw(grads[1]) : stream.new_zeros(stream.sizes(), norm.type);
    const auto residual_grad = stream.new_empty(stream.sizes());
    const bool rounds = adds && norm.type != at::kFloat;
    const auto rounded = rounds ? stream.new_empty(stream.sizes(), norm.type) : at::Tensor();
    const at::Tensor& sum = norm.gain.grad;
    const bool narrow_sum = sum.defined() && sum.scalar_type() != at::kFloat;
    const auto gain_grad = narrow_sum ? sum.to(at::kFloat) : sum;
    cpu::rms_norm_backward({
        .stream = matrix_of(stream),
        .scales = scales.const_data_ptr<float>(),
        .gain = gain.const_data_ptr<float>(),
        .normed_grad = matrix_of(normed_grad),
        .stream_grad = matrix_of(stream_grad),
        .residual_grad = matrix_of(residual_grad),
        .branch_grad = matrix_of(rounded),
        .gain_grad = sum.defined() ? gain_grad.mutable_data_ptr<float>() : nullptr,
    });
    if (narrow_sum) sum.copy_(gain_grad);
    return {residual_grad, adds && !rounds ? residual_grad : rounded};
  };
  const auto outputs = differentiable({residual, branch}, {stream, normed}, backward);
  return {outputs[0], outputs[1]};
}

AddRmsNorm add_rms_norm_portable(const at::Tensor& residual, const at::Tensor& branch,
                                 const RmsNorm& norm) {
  const auto stream = branch.defined() ? residual + branch : residual;
  const auto gain = tracked(norm.gain).to(at::kFloat);
  return {stream, at::rms_norm(stream, stream.size(1), gain, norm.eps).to(norm.type)};
}

AddRmsNorm add_rms_norm_reference(const at::Tensor& residual, const at::Tensor& branch,
                                  const RmsNorm& norm) {
  const auto stream = branch.defined() ? residual + branch : residual;
  const auto scales = (stream.square().mean(-1, /*keepdim=*/true) + norm.eps).rsqrt();
  return {stream, (stream * scales * tracked(norm.gain)).to(norm.type)};
}

}  // namespace ingot::ops
