#include "ops/rounding.h"

#include <ATen/TensorOperators.h>

#include "ops/cpu/rounding.h"
#include "ops/random_bits.h"
#include "params/tensors.h"

namespace ingot::ops {

void round_stochastically(const at::Tensor& from, const at::Tensor& to, uint32_t key) {
  TORCH_CHECK(from.is_cpu() && from.is_contiguous() && to.is_contiguous() &&
                  from.sizes() == to.sizes() && to.scalar_type() == at::kBFloat16,
              "round_stochastically: cannot round ", from.sizes(), " into ", to.toString(),
              to.sizes());
  cpu::round_stochastically(from.const_data_ptr<float>(), to.data_ptr(), from.numel(), key);
}

void round_stochastically_reference(const at::Tensor& from, const at::Tensor& to, uint32_t key) {
  // bf16 is the upper half of fp32: noise in the lower half carries into it as often as is due.
  const auto bits = scramble(tensors::indices(from.numel(), from.device()) + int64_t{key});
  const auto noisy = from.view(at::kInt) + bits.bitwise_right_shift(16).to(at::kInt);
  to.copy_(from.where(from.isnan(), (noisy & -0x1'0000).view(at::kFloat)));
}

}  // namespace ingot::ops
