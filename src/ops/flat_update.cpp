#include "ops/flat_update.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/stack.h>

#include "ops/kernel_choice.h"
#include "ops/tally.h"
#include "ops/views.h"

namespace ingot::ops {
namespace {

/// `like` has the size and the device that it must have.
float* floats(const at::Tensor& flat, const at::Tensor& like) {
  if (!flat.defined()) return nullptr;
  TORCH_CHECK(
      flat.device() == like.device() && flat.is_contiguous() && flat.numel() == like.numel(),
      "expected ", like.numel(), " adjacent elements on ", like.device(), ", not ", flat.sizes(),
      " on ", flat.device());
  return flat.mutable_data_ptr<float>();
}

cpu::Descent for_kernel(const params::Buffers& flat, const Descent& descent) {
  return {
      .size = flat.master.numel(),
      .weight = floats(flat.master, flat.master),
      .bf16_weight =
          flat.compute.scalar_type() == at::kBFloat16 ? flat.compute.data_ptr() : nullptr,
      .step = static_cast<float>(descent.step),
      .decay = static_cast<float>(descent.decay),
      .cautious = descent.cautious,
      .z = floats(descent.z, flat.master),
      .beta = static_cast<float>(descent.beta),
      .share = static_cast<float>(descent.share),
  };
}

cpu::Adam for_kernel(const at::Tensor& grad, const Adam& adam) {
  return {
      .grad = floats(grad, grad),
      .m = floats(adam.m, grad),
      .v = floats(adam.v, grad),
      .beta1 = adam.beta1,
      .beta2 = adam.beta2,
      .grad_scale = static_cast<float>(adam.grad_scale),
      .m_share = static_cast<float>(adam.m_share),
      .grad_share = static_cast<float>(adam.grad_share),
      .v_floor = static_cast<float>(adam.v_floor),
      .v_offset = static_cast<float>(adam.v_offset),
      .root_scale = static_cast<float>(adam.root_scale),
      .eps = static_cast<float>(adam.eps),
      .atan = adam.atan,
  };
}

void count_descent(const params::Buffers& flat, const Descent& descent) {
  count_passes(flat.master, flat.master, descent.z, descent.z);
  if (flat.compute.scalar_type() == at::kBFloat16) count_passes(flat.compute);
}

struct AdamTerms {
  at::Tensor g;
  at::Tensor m;
  at::Tensor v;
  at::Tensor u;
};

AdamTerms terms_of(const at::Tensor& grad, const Adam& adam) {
  const auto g = grad * adam.grad_scale;
  const auto m = adam.m.defined() ? adam.m * adam.beta1 + g * (1 - adam.beta1) : g;
  const auto v = (adam.v * adam.beta2 + g.square() * (1 - adam.beta2)).clamp_min(adam.v_floor);
  const auto a = m * adam.m_share + g * adam.grad_share;
  const auto b = (v + adam.v_offset).sqrt() * adam.root_scale + adam.eps;
  return {g, m, v, adam.atan ? a.atan2(b) : a / b.clamp_min(cpu::kTiny)};
}

}  // namespace

at::Tensor sum_squares(const at::Tensor& flat) {
  auto sum = flat.new_empty({}, at::kDouble);
  kernels_for(flat).sum_squares(flat.contiguous().const_data_ptr(), type_of(flat), flat.numel(),
                                sum.mutable_data_ptr<double>());
  count_passes(flat);
  return sum;
}

at::Tensor sum_squares_portable(const at::Tensor& flat) {
  // Asking for one norm in fp64 would first copy all the elements to that type.
  constexpr int64_t kRun = 1024;
  const auto all = flat.view(-1);
  const int64_t whole = all.numel() / kRun * kRun;
  const auto runs =
      all.slice(0, 0, whole).view({-1, kRun}).norm(2, /*dim=*/1, /*keepdim=*/false, at::kFloat);
  return runs.square().sum(at::kDouble) + all.slice(0, whole).to(at::kDouble).square().sum();
}

at::Tensor sum_squares_reference(const at::Tensor& flat) {
  return flat.to(sum_type(flat)).square().sum(at::kDouble);
}

void descend(const params::Buffers& flat, const at::Tensor& direction, const Descent& descent) {
  kernels_for(flat.master).descend(floats(direction, flat.master), for_kernel(flat, descent));
  count_passes(direction);
  count_descent(flat, descent);
}

void descend_reference(const params::Buffers& flat, const at::Tensor& direction,
                       const Descent& descent) {
  const at::Tensor& weights = flat.master;
  const auto decaying = descent.cautious ? weights * (direction * weights >= 0) : weights;
  const auto change = (direction * -descent.step).sub_(decaying, descent.decay);
  if (const at::Tensor& z = descent.z; z.defined()) {
    const auto average = (weights - z * (1 - descent.beta)) / descent.beta;
    z.add_(change);
    weights.copy_(z.lerp(average.lerp(z, descent.share), descent.beta));
  } else {
    weights.add_(change);
  }
  flat.compute.copy_(weights);
}

void adam(const params::Buffers& flat, const Adam& adam, const Descent& descent) {
  kernels_for(flat.master).adam(for_kernel(flat.grad, adam), for_kernel(flat, descent));
  count_passes(flat.grad, adam.m, adam.m, adam.v, adam.v);
  count_descent(flat, descent);
}

void adam_portable(const params::Buffers& flat, const Adam& adam, const Descent& descent) {
  const bool plain = adam.m.defined() && adam.grad_share == 0 && adam.v_floor == 0 &&
                     adam.v_offset == 0 && !adam.atan && adam.eps > 0 && !descent.cautious &&
                     !descent.z.defined() && descent.step > 0;
  if (!plain) {
    adam_reference(flat, adam, descent);
    return;
  }
  // LibTorch's kernel divides the gradient by its scale. After endless steps it corrects no bias.
  constexpr double kEndless = 1e30;
  const auto divisor = adam.m.new_full({}, 1 / adam.grad_scale);
  const double rate = descent.step * adam.m_share / adam.root_scale;
  at::_fused_adamw_(flat.master, flat.grad, adam.m, adam.v, /*max_exp_avg_sqs=*/{},
                    adam.m.new_full({}, kEndless), rate, adam.beta1, adam.beta2,
                    descent.decay / rate, adam.eps / adam.root_scale, /*amsgrad=*/false,
                    /*maximize=*/false,
                    adam.grad_scale == 1 ? std::nullopt : std::optional(divisor));
  if (flat.compute.scalar_type() != flat.master.scalar_type()) flat.compute.copy_(flat.master);
}

void adam_reference(const params::Buffers& flat, const Adam& adam, const Descent& descent) {
  const AdamTerms terms = terms_of(flat.grad, adam);
  if (adam.m.defined()) adam.m.copy_(terms.m);
  adam.v.copy_(terms.v);
  descend_reference(flat, terms.u, descent);
}

at::Tensor adam_sums(const at::Tensor& grad, const Adam& adam, bool of_directions) {
  auto sums = grad.new_empty({2}, at::kDouble);
  kernels_for(grad).adam_sums(for_kernel(grad, adam), grad.numel(), of_directions,
                              sums.mutable_data_ptr<double>());
  count_passes(grad, adam.v);
  if (of_directions) count_passes(adam.m);
  return sums;
}

at::Tensor adam_sums_reference(const at::Tensor& grad, const Adam& adam, bool of_directions) {
  const AdamTerms terms = terms_of(grad, adam);
  return at::stack({(terms.g.square() / terms.v.clamp_min(cpu::kTiny)).sum(at::kDouble),
                    terms.u.square().sum(at::kDouble) * (of_directions ? 1 : 0)});
}

}  // namespace ingot::ops
