#include "ops/dropout.h"

#include <ATen/TensorOperators.h>

#include <algorithm>

#include "ops/kernel_choice.h"
#include "ops/op_set.h"
#include "ops/random_bits.h"
#include "ops/tally.h"
#include "ops/views.h"
#include "params/tensors.h"

namespace ingot::ops {
namespace {

int64_t threshold_of(double rate) { return static_cast<int64_t>(rate * 0x1p32); }

int64_t row_length(const at::Tensor& x, const Dropout& dropout) {
  return dropout.length > 0 ? dropout.length
                            : std::max<int64_t>(x.size(0) / dropout.seeds.numel(), 1);
}

at::Tensor drop_fused(const at::Tensor& x, const Dropout& dropout) {
  const auto input = raw_rows(x);
  auto out = input.new_empty(input.sizes());
  kernels_for(x).drop(matrix_of(input), matrix_of(out), row_length(x, dropout), dropout.first_token,
                      dropout.dropping());
  count_passes(input, out);
  return out;
}

at::Tensor drop_portable(const at::Tensor& x, const Dropout& dropout) {
  return dropout_reference(raw_rows(x), dropout);
}

at::Tensor dropout_with(const at::Tensor& x, const Dropout& dropout, decltype(drop_fused)* drop) {
  if (!dropout.is_on()) return x;
  return differentiable({x}, {drop(x, dropout)},
                        [=](const Tensors& grads) { return Tensors{drop(grads[0], dropout)}; })[0];
}

}  // namespace

cpu::Dropping Dropout::dropping() const {
  if (!is_on()) return {};
  return {seeds.const_data_ptr<int64_t>(), static_cast<uint32_t>(threshold_of(rate)),
          static_cast<float>(1 / (1 - rate)), first_column};
}

at::Tensor Dropout::apply(const at::Tensor& values, const Tensors& indices) const {
  auto bits = seeds;
  for (const auto& label : indices) bits = scramble(bits).unsqueeze(-1) ^ label;
  return values.masked_fill(scramble(bits) < threshold_of(rate), 0) / (1 - rate);
}

at::Tensor dropped(const at::Tensor& x, const Dropout& dropout) {
  if (!dropout.is_on()) return x;
  return x.is_cpu() || gpu_ops_are_fused() ? drop_fused(x, dropout) : drop_portable(x, dropout);
}

at::Tensor dropout(const at::Tensor& x, const Dropout& dropout) {
  return dropout_with(x, dropout, drop_fused);
}

at::Tensor dropout_portable(const at::Tensor& x, const Dropout& dropout) {
  return dropout_with(x, dropout, drop_portable);
}

at::Tensor dropout_reference(const at::Tensor& x, const Dropout& dropout) {
  if (!dropout.is_on()) return x;
  const int64_t length = row_length(x, dropout);
  const auto places = tensors::indices(x.size(0), x.device()) + dropout.first_token;
  const auto row_seeds = dropout.seeds.index_select(0, places.floor_divide(length));
  const Dropout by_token{dropout.rate, scramble(row_seeds) ^ places.remainder(length)};
  return by_token.apply(x, {tensors::indices(x.size(1), x.device()) + dropout.first_column});
}

}  // namespace ingot::ops
