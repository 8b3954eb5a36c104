#include "ops/flat_update.h"

#include <ATen/TensorOperators.h>

#include <cmath>

#include "ops/cpu/adamw.h"
#include "ops/cpu/sum_squares.h"

namespace ingot::ops {
namespace {

float* floats(const at::Tensor& flat, int64_t size) {
  TORCH_CHECK(flat.is_cpu() && flat.is_contiguous() && flat.numel() == size, "expected ", size,
              " adjacent elements on the CPU, not ", flat.sizes());
  return flat.mutable_data_ptr<float>();
}

double bias_correction(double beta, int64_t count) { return 1 - std::pow(beta, count); }

}  // namespace

double sum_squares(const at::Tensor& flat) {
  return cpu::sum_squares(floats(flat, flat.numel()), flat.numel());
}

double sum_squares_reference(const at::Tensor& flat) {
  return flat.square().sum(at::kDouble).item<double>();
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
