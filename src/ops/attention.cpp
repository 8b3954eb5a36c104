// Hands attention to a fused kernel: ingot's own on the CPU, and LibTorch's flash on a GPU.
#include "ops/attention.h"

#include <ATen/ops/_flash_attention_forward.h>
#include <ATen/ops/where.h>

#include "ops/cpu/attention.h"
#include "ops/cpu/next_attention.h"
#include "ops/tally.h"
#include "ops/views.h"

namespace ingot::ops {
namespace {

bool flash_applies(const at::Tensor& q, const AttentionOptions& options, const Spans& spans) {
  constexpr int64_t kMostSpans = 65535;  // they are the second dimension of a CUDA grid
  const int64_t size = options.head_dim;
  // The backward pass of heads between 192 and 256 needs more shared memory than some GPUs have.
  const bool head_fits = size % 8 == 0 && (size <= 192 || size == 256);
  // Sequences of one token take a path that is meant for decoding.
  return q.is_cuda() && q.scalar_type() == at::kBFloat16 && options.is_plain() && head_fits &&
         spans.longest > 1 && spans.count() <= kMostSpans;
}

at::Tensor flash(const Qkv& in, double scale, const Mask& mask) {
  const Spans& spans = mask.spans();
  // Whole rows have a quicker entry, which takes [B, T, heads, d] and no starts.
  const bool whole_rows = spans.count() == mask.rows();
  const auto shaped = [&](const at::Tensor& x) {
    return whole_rows ? x.unflatten(0, {mask.rows(), mask.length()}) : x;
  };
  const auto starts = whole_rows ? std::nullopt : std::optional(spans.starts);
  const auto keys_behind = mask.window() > 0 ? std::optional(mask.window() - 1) : std::nullopt;
  const auto results = at::_flash_attention_forward(
      shaped(in.q), shaped(in.k), shaped(in.v), starts, starts, spans.longest, spans.longest,
      /*dropout_p=*/0, /*is_causal=*/true, /*return_debug_mask=*/false, std::optional(scale),
      keys_behind);
  return std::get<0>(results).reshape(in.q.sizes());
}

}  // namespace

at::Tensor attention(const Qkv& qkv, const AttentionOptions& options, const Mask& mask) {
  if (options.rescoring.change != nullptr) return attention_chunked(qkv, options, mask);
  const int64_t head_dim = options.head_dim;
  const Qkv in{raw_rows(qkv.q), raw_rows(qkv.k), raw_rows(qkv.v)};
  const auto& positions = mask.positions();
  TORCH_CHECK(in.k.sizes() == in.v.sizes() && in.q.size(1) % in.k.size(1) == 0 &&
                  in.k.size(1) % head_dim == 0 && in.k.size(0) == positions.numel() &&
                  in.q.size(0) == positions.numel() && positions.numel() > 0,
              "attention: q ", in.q.sizes(), ", k ", in.k.sizes(), " and v ", in.v.sizes(),
              " do not fit positions ", positions.sizes(), " and heads of ", head_dim);
  const auto out = in.q.new_empty(in.q.sizes());
  const auto log_sums = in.q.new_empty({in.q.numel() / head_dim}, at::kFloat);
  const auto arguments = [=, window = mask.window()] {
    return cpu::Attention{
        .q = matrix_of(in.q),
        .k = matrix_of(in.k),
        .v = matrix_of(in.v),
        .length = positions.size(1),
        .head_dim = head_dim,
        .positions = positions.const_data_ptr<int32_t>(),
        .window = window,
        .scale = static_cast<float>(options.scale),
        .soft_cap = static_cast<float>(options.soft_cap),
        .dropping = options.dropout.dropping(),
        .out = matrix_of(out),
        .log_sums = log_sums.mutable_data_ptr<float>(),
    };
  };
  cpu::attention(arguments());
  const double flops =
      Tally::is_counting() ? 4 * static_cast<double>(mask.visible_pairs() * in.q.size(1)) : 0;
  Tally::count({.flops = flops});

  return differentiable({qkv.q, qkv.k, qkv.v}, {out}, [=](const Tensors& grads) {
    const auto out_grad = raw(grads[0]);
    Tensors in_grads;
    for (const auto& input : {in.q, in.k, in.v}) in_grads.push_back(input.new_empty(input.sizes()));
    cpu::attention_backward(arguments(), {matrix_of(out_grad), matrix_of(in_grads[0]),
                                          matrix_of(in_grads[1]), matrix_of(in_grads[2])});
    Tally::count({.flops = 2 * flops});
    return in_grads;
  })[0];
}

at::Tensor cached_attention(const Qkv& qkv, const AttentionOptions& options, int64_t window,
                            KvSlot& slot) {
  const bool has_room = slot.keys.defined() && slot.length < slot.keys.size(1);
  if (!qkv.q.is_cpu() || qkv.q.size(0) != 1 || !has_room || options.rescoring.change != nullptr)
    return cached_attention_reference(qkv, options, window, slot);
  const Qkv in{raw_rows(qkv.q), raw_rows(qkv.k), raw_rows(qkv.v)};
  auto out = in.q.new_empty(in.q.sizes());
  cpu::next_attention({
      .q = matrix_of(in.q),
      .k = matrix_of(in.k),
      .v = matrix_of(in.v),
      .keys = floats_of(slot.keys),
      .values = floats_of(slot.values),
      .capacity = slot.keys.size(1),
      .head_dim = options.head_dim,
      .first = window > 0 ? std::max<int64_t>(slot.length + 1 - window, 0) : 0,
      .place = slot.length,
      .scale = static_cast<float>(options.scale),
      .soft_cap = static_cast<float>(options.soft_cap),
      .out = matrix_of(out),
  });
  ++slot.length;
  return out;
}

at::Tensor attention_portable(const Qkv& qkv, const AttentionOptions& options, const Mask& mask) {
  if (!flash_applies(qkv.q, options, mask.spans())) return attention_chunked(qkv, options, mask);
  return attention_by_spans(qkv, options.head_dim, mask,
                            [&](const Qkv& in) { return flash(in, options.scale, mask); });
}

at::Tensor attention_by_spans(const Qkv& qkv, int64_t head_dim, const Mask& mask,
                              const SpanKernel& kernel) {
  const auto heads = [&](const at::Tensor& x) { return x.unflatten(1, {-1, head_dim}); };
  const Qkv in{heads(qkv.q), heads(qkv.k), heads(qkv.v)};
  const auto out = kernel(in);
  const at::Tensor& alone = mask.spans().alone;
  if (!alone.defined()) return out.flatten(1);
  // A token that sees only itself gives its own value.
  const auto grouped = out.unflatten(1, {in.v.size(1), -1});
  return at::where(alone.view({-1, 1, 1, 1}), in.v.unsqueeze(2), grouped).flatten(1);
}

}  // namespace ingot::ops
