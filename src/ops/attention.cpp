#include "ops/attention.h"

#include <ATen/TensorOperators.h>

#include <limits>

#include "ops/cpu/attention.h"
#include "ops/views.h"
#include "params/tensors.h"

namespace ingot::ops {
namespace {

/// [N, heads * d] → [B, heads, T, d], widened.
at::Tensor by_head(const at::Tensor& x, int64_t rows, int64_t head_dim) {
  return x.to(sum_type(x)).reshape({rows, x.size(0) / rows, -1, head_dim}).transpose(1, 2);
}

/// q [B, H, T, d] attends to k, v [B, K, S, d], except where `hidden` [B, T, S]. Gives [N, H * d].
at::Tensor attend(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, double scale,
                  const at::Tensor& hidden) {
  // The query heads of a group are stacked along the rows, so keys and values are not repeated.
  const auto grouped = q.reshape({q.size(0), k.size(1), -1, q.size(3)});
  const auto scores = (grouped.matmul(k.transpose(2, 3)) * scale).unflatten(2, {-1, q.size(2)});
  const auto weights =
      scores.masked_fill(hidden.unsqueeze(1).unsqueeze(1), -std::numeric_limits<double>::infinity())
          .softmax(-1);
  return weights.flatten(2, 3).matmul(v).view(q.sizes()).transpose(1, 2).flatten(2).flatten(0, 1);
}

void append(at::Tensor& cache, int64_t length, const at::Tensor& added) {
  const int64_t needed = length + added.size(1);
  if (!cache.defined() || cache.size(1) < needed) {
    const auto larger = added.new_empty({added.size(0), 2 * needed, added.size(2)});
    if (length > 0) larger.narrow(1, 0, length).copy_(cache.narrow(1, 0, length));
    cache = larger;
  }
  cache.narrow(1, length, added.size(1)).copy_(added);
}

}  // namespace

at::Tensor attention(const Qkv& qkv, int64_t head_dim, double scale, const Mask& mask) {
  const Qkv in{raw_rows(qkv.q), raw_rows(qkv.k), raw_rows(qkv.v)};
  const auto positions = raw(mask.positions);
  TORCH_CHECK(in.k.sizes() == in.v.sizes() && in.q.size(1) % in.k.size(1) == 0 &&
                  in.k.size(1) % head_dim == 0 && in.k.size(0) == positions.numel() &&
                  in.q.size(0) == positions.numel() && positions.numel() > 0,
              "attention: q ", in.q.sizes(), ", k ", in.k.sizes(), " and v ", in.v.sizes(),
              " do not fit positions ", positions.sizes(), " and heads of ", head_dim);
  const auto out = in.q.new_empty(in.q.sizes());
  const auto log_sums = in.q.new_empty({in.q.numel() / head_dim}, at::kFloat);
  const auto arguments = [=, window = mask.window] {
    return cpu::Attention{
        .q = matrix_of(in.q),
        .k = matrix_of(in.k),
        .v = matrix_of(in.v),
        .length = positions.size(1),
        .head_dim = head_dim,
        .positions = positions.const_data_ptr<int32_t>(),
        .window = window,
        .scale = static_cast<float>(scale),
        .out = matrix_of(out),
        .log_sums = log_sums.mutable_data_ptr<float>(),
    };
  };
  cpu::attention(arguments());

  return differentiable({qkv.q, qkv.k, qkv.v}, {out}, [=](const Tensors& grads) {
    const auto out_grad = raw(grads[0]);
    Tensors in_grads;
    for (const auto& input : {in.q, in.k, in.v}) in_grads.push_back(input.new_empty(input.sizes()));
    cpu::attention_backward(arguments(), {matrix_of(out_grad), matrix_of(in_grads[0]),
                                          matrix_of(in_grads[1]), matrix_of(in_grads[2])});
    return in_grads;
  })[0];
}

at::Tensor attention_reference(const Qkv& qkv, int64_t head_dim, double scale, const Mask& mask) {
  const int64_t rows = mask.positions.size(0);
  const auto columns = tensors::indices(mask.positions.size(1), qkv.q.device());
  const auto behind = columns.unsqueeze(1) - columns;
  auto hidden = (behind > mask.positions.unsqueeze(2)).logical_or(behind < 0);
  if (mask.window > 0) hidden = hidden.logical_or(behind >= mask.window);
  return attend(by_head(qkv.q, rows, head_dim), by_head(qkv.k, rows, head_dim),
                by_head(qkv.v, rows, head_dim), scale, hidden)
      .to(qkv.q.scalar_type());
}

at::Tensor cached_attention(const Qkv& qkv, int64_t head_dim, double scale, KvSlot& slot) {
  const int64_t earlier = slot.length;
  append(slot.keys, earlier, by_head(qkv.k, 1, head_dim)[0]);
  append(slot.values, earlier, by_head(qkv.v, 1, head_dim)[0]);
  slot.length += qkv.q.size(0);
  const auto columns = tensors::indices(slot.length, qkv.q.device());
  const auto hidden = columns > columns.slice(0, earlier).view({1, -1, 1});
  return attend(by_head(qkv.q, 1, head_dim), slot.keys.narrow(1, 0, slot.length).unsqueeze(0),
                slot.values.narrow(1, 0, slot.length).unsqueeze(0), scale, hidden)
      .to(qkv.q.scalar_type());
}

}  // namespace ingot::ops
