#include "ops/noise.h"

#include <ATen/TensorOperators.h>

#include <numbers>

#include "ops/kernel_choice.h"
#include "ops/random_bits.h"
#include "params/tensors.h"

namespace ingot::ops {

void round_stochastically(const at::Tensor& from, const at::Tensor& to, uint32_t key) {
  TORCH_CHECK(from.device() == to.device() && from.is_contiguous() && to.is_contiguous() &&
                  from.sizes() == to.sizes() && to.scalar_type() == at::kBFloat16,
              "round_stochastically: cannot round ", from.sizes(), " into ", to.toString(),
              to.sizes());
  kernels_for(from).round_stochastically(from.const_data_ptr<float>(), to.data_ptr(), from.numel(),
                                         key);
}

void round_stochastically_reference(const at::Tensor& from, const at::Tensor& to, uint32_t key) {
  // bf16 is the upper half of fp32: noise in the lower half carries into it as often as is due.
  const auto bits = scramble(tensors::indices(from.numel(), from.device()) + int64_t{key});
  const auto noisy = from.view(at::kInt) + bits.bitwise_right_shift(16).to(at::kInt);
  to.copy_(from.where(from.isnan(), (noisy & -0x1'0000).view(at::kFloat)));
}

void fill_normal(const at::Tensor& flat, uint64_t key) {
  TORCH_CHECK(flat.is_contiguous(), "fill_normal: the elements are not adjacent");
  kernels_for(flat).fill_normal(flat.mutable_data_ptr<float>(), flat.numel(), key);
}

void fill_normal_reference(const at::Tensor& flat, uint64_t key) {
  // Box-Muller, with a half of the key for each of its two numbers.
  const auto uniform = [&](uint32_t first) {
    const auto bits = scramble(tensors::indices(flat.numel(), flat.device()) + int64_t{first});
    return (bits.bitwise_right_shift(8) + 1).to(flat.scalar_type()) * 0x1p-24;
  };
  flat.copy_((uniform(key).log() * -2).sqrt() * (uniform(key >> 32) * std::numbers::pi).cos());
}

}  // namespace ingot::ops
