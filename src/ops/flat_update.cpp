#include "ops/flat_update.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/_fused_adamw.h>

#include <cmath>

#include "ops/cpu/adamw.h"
#include "ops/cpu/sum_squares.h"
#include "ops/views.h"

namespace ingot::ops {
namespace {

float* floats(const at::Tensor& flat, int64_t size) {
  TORCH_CHECK(flat.is_cpu() && flat.is_contiguous() && flat.numel() == size, "expected ", size,
              " adjacent elements on the CPU, not ", flat.sizes());
  return flat.mutable_data_ptr<float>();
}

double bias_correction(double beta, int64_t count) { return 1 - std::pow(beta, count); }

}  // namespace

at::Tensor sum_squares(const at::Tensor& flat) {
  const double sum =
      cpu::sum_squares(flat.contiguous().const_data_ptr(), type_of(flat), flat.numel());
  return flat.new_full({}, sum, at::kDouble);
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

void adamw(const params::Buffers& flat, const at::Tensor& m, const at::Tensor& v,
           const AdamWStep& step) {
  const int64_t size = flat.master.numel();
  cpu::adamw({
      .size = size,
      .weight = floats(flat.master, size),
      .grad = floats(flat.grad, size),
      .m = floats(m, size),
      .v = floats(v, size),
      .bf16_weight =
          flat.compute.scalar_type() == at::kBFloat16 ? flat.compute.data_ptr() : nullptr,
      .beta1 = step.beta1,
      .beta2 = step.beta2,
      .grad_scale = static_cast<float>(step.grad_scale),
      .keep = static_cast<float>(1 - step.lr * step.weight_decay),
      .step_size = static_cast<float>(step.lr / bias_correction(step.beta1, step.count)),
      .root_correction = static_cast<float>(1 / std::sqrt(bias_correction(step.beta2, step.count))),
      .eps = static_cast<float>(step.eps),
  });
}

void adamw_portable(const params::Buffers& flat, const at::Tensor& m, const at::Tensor& v,
                    const AdamWStep& step) {
  // The kernel divides the gradient by its scale.
  const auto divisor = m.new_full({}, 1 / step.grad_scale);
  at::_fused_adamw_(flat.master, flat.grad, m, v, /*max_exp_avg_sqs=*/{},
                    m.new_full({}, step.count), step.lr, step.beta1, step.beta2, step.weight_decay,
                    step.eps, /*amsgrad=*/false, /*maximize=*/false,
                    step.grad_scale == 1 ? std::nullopt : std::optional(divisor));
  if (flat.compute.scalar_type() != flat.master.scalar_type()) flat.compute.copy_(flat.master);
}

void adamw_reference(const params::Buffers& flat, const at::Tensor& m, const at::Tensor& v,
                     const AdamWStep& step) {
  const auto grad = flat.grad * step.grad_scale;
  m.mul_(step.beta1).add_(grad, 1 - step.beta1);
  v.mul_(step.beta2).add_(grad.square(), 1 - step.beta2);
  const auto direction = (m / bias_correction(step.beta1, step.count)) /
                         ((v / bias_correction(step.beta2, step.count)).sqrt() + step.eps);
  flat.master.mul_(1 - step.lr * step.weight_decay).sub_(direction * step.lr);
  flat.compute.copy_(flat.master);
}

}  // namespace ingot::ops
