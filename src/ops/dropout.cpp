#include "ops/dropout.h"

#include <ATen/TensorOperators.h>

#include "ops/random_bits.h"
#include "ops/views.h"
#include "params/tensors.h"

namespace ingot::ops {
namespace {

int64_t threshold_of(double rate) { return static_cast<int64_t>(rate * 0x1p32); }

}  // namespace

cpu::Dropping Dropout::dropping() const {
  if (!is_on()) return {};
  return {seeds.const_data_ptr<int64_t>(), static_cast<uint32_t>(threshold_of(rate)),
          static_cast<float>(1 / (1 - rate))};
}

at::Tensor Dropout::apply(const at::Tensor& values, const Tensors& indices) const {
  auto bits = seeds;
  for (const auto& label : indices) bits = scramble(bits).unsqueeze(-1) ^ label;
  return values.masked_fill(scramble(bits) < threshold_of(rate), 0) / (1 - rate);
}

at::Tensor dropped(const at::Tensor& x, const Dropout& dropout) {
  if (!dropout.is_on()) return x;
  const auto input = raw_rows(x);
  if (!x.is_cpu()) return dropout_reference(input, dropout);
  auto out = input.new_empty(input.sizes());
  cpu::drop(matrix_of(input), matrix_of(out), x.size(0) / dropout.seeds.numel(),
            dropout.dropping());
  return out;
}

at::Tensor dropout(const at::Tensor& x, const Dropout& dropout) {
  if (!dropout.is_on()) return x;
  return differentiable({x}, {dropped(x, dropout)}, [dropout](const Tensors& grads) {
    return Tensors{dropped(grads[0], dropout)};
  })[0];
}

at::Tensor dropout_reference(const at::Tensor& x, const Dropout& dropout) {
  if (!dropout.is_on()) return x;
  const auto rows = x.unflatten(0, {dropout.seeds.numel(), -1});
  return dropout
      .apply(rows,
             {tensors::indices(rows.size(1), x.device()), tensors::indices(x.size(1), x.device())})
      .flatten(0, 1);
}

}  // namespace ingot::ops
