// Attention from products and a softmax: whole as the reference, in chunks, and with a cache.
#include <ATen/TensorOperators.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <limits>

#include "ingot/ingot.h"
#include "ops/attention.h"
#include "ops/head_loss.h"
#include "ops/views.h"
#include "params/tensors.h"

namespace ingot::ops {
namespace {

/// [N, heads * d] → [B, heads, T, d], widened.
at::Tensor by_head(const at::Tensor& x, int64_t rows, int64_t head_dim) {
  return x.to(sum_type(x)).reshape({rows, x.size(0) / rows, -1, head_dim}).transpose(1, 2);
}

Qkv by_head(const Qkv& qkv, int64_t rows, int64_t head_dim) {
  return {by_head(qkv.q, rows, head_dim), by_head(qkv.k, rows, head_dim),
          by_head(qkv.v, rows, head_dim)};
}

/// The way back, into the type of `like`.
at::Tensor by_token(const at::Tensor& x, const at::Tensor& like) {
  return x.transpose(1, 2).reshape(like.sizes()).to(like.scalar_type());
}

/// Of Q queries among S keys. Only a change to the scores needs the last two.
struct Sight {
  at::Tensor hidden;     // [B, Q, S]  bool; without a change, undefined is none
  at::Tensor behind;     // [Q, S]  the query's column less the key's
  at::Tensor positions;  // [B, Q]
};

at::Tensor rescored(const at::Tensor& scores, const Rescoring& how, const Sight& sight) {
  const auto heads = tensors::indices(scores.size(1), scores.device()) + how.first_head;
  const auto changed = how.change->forward(
      scores, {.head = heads.view({1, -1, 1, 1}),
               .position = sight.positions.to(at::kLong).unsqueeze(1).unsqueeze(3),
               .distance = sight.behind.clamp_min(0).unsqueeze(0).unsqueeze(0),
               .visible = sight.hidden.logical_not().unsqueeze(1),
               .heads = how.heads,
               .layer = how.layer});
  TORCH_CHECK(changed.defined() && changed.sizes() == scores.sizes(),
              "model.score_change must return scores in the shape of its input, ", scores.sizes());
  return changed.to(scores.scalar_type());
}

/// q [B, H, Q, d] against k [B, K, S, d]. Gives [B, H, Q, S].
at::Tensor probabilities(const Qkv& in, const AttentionOptions& options, const Sight& sight) {
  // The query heads of a group are stacked along the rows, so keys and values are not repeated.
  const auto grouped = in.q.reshape({in.q.size(0), in.k.size(1), -1, in.q.size(3)});
  auto scores =
      soft_capped((grouped * options.scale).matmul(in.k.transpose(2, 3)), options.soft_cap)
          .view({in.q.size(0), in.q.size(1), in.q.size(2), -1});
  if (options.rescoring.change != nullptr) scores = rescored(scores, options.rescoring, sight);
  if (!sight.hidden.defined()) return scores.softmax(-1);
  return scores.masked_fill(sight.hidden.unsqueeze(1), -std::numeric_limits<double>::infinity())
      .softmax(-1);
}

at::Tensor mix_values(const at::Tensor& weights, const Qkv& in) {
  return weights.view({in.v.size(0), in.v.size(1), -1, in.v.size(2)})
      .matmul(in.v)
      .view(in.q.sizes());
}

/// The queries of columns `first` to `end`, and the keys that they may see.
struct QueryChunk {
  int64_t first_key;
  int64_t first;
  int64_t end;

  /// Of tensors [B, heads, T, d].
  at::Tensor queries(const at::Tensor& x) const { return x.slice(2, first, end); }
  at::Tensor keys(const at::Tensor& x) const { return x.slice(2, first_key, end); }
  Qkv cut(const Qkv& all) const { return {queries(all.q), keys(all.k), keys(all.v)}; }

  at::Tensor attend(const Qkv& in, const AttentionOptions& options, const Mask& mask) const {
    const auto columns = tensors::indices(end, in.q.device());
    const auto from = columns.slice(0, first);
    const auto to = columns.slice(0, first_key);
    Sight sight{.hidden = mask.hidden(from, to)};
    if (options.rescoring.change != nullptr) {
      sight.behind = from.unsqueeze(1) - to;
      sight.positions = mask.positions().slice(1, first, end);
    }
    const auto weights = probabilities(in, options, sight);
    if (!options.dropout.is_on()) return mix_values(weights, in);
    const auto heads =
        tensors::indices(weights.size(1), weights.device()) + options.dropout.first_column;
    return mix_values(options.dropout.apply(weights, {heads, from, to}), in);
  }
};

std::vector<QueryChunk> plan_chunks(const Mask& mask, int64_t heads) {
  constexpr int64_t kScoresAtOnce = int64_t{1} << 25;
  const int64_t length = mask.length();
  const int64_t size = std::clamp<int64_t>(kScoresAtOnce / (mask.rows() * heads * length), 16, 256);
  std::vector<QueryChunk> chunks;
  for (int64_t first = 0; first < length; first += size) {
    chunks.push_back({mask.first_key(first), first, std::min(first + size, length)});
  }
  return chunks;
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

at::Tensor attention_reference(const Qkv& qkv, const AttentionOptions& options, const Mask& mask) {
  const QueryChunk all{0, 0, mask.length()};
  return by_token(all.attend(by_head(qkv, mask.rows(), options.head_dim), options, mask), qkv.q);
}

at::Tensor attention_chunked(const Qkv& qkv, const AttentionOptions& options, const Mask& mask) {
  const Qkv kept{raw_rows(qkv.q), raw_rows(qkv.k), raw_rows(qkv.v)};
  const auto chunks = plan_chunks(mask, kept.q.size(1) / options.head_dim);
  const Qkv wide = by_head(kept, mask.rows(), options.head_dim);
  const auto out = wide.q.new_empty(wide.q.sizes());
  for (const QueryChunk& chunk : chunks) {
    chunk.queries(out).copy_(chunk.attend(chunk.cut(wide), options, mask));
  }

  const auto backward = [kept, chunks, options, mask](const Tensors& grads) -> Tensors {
    const Qkv all = by_head(kept, mask.rows(), options.head_dim);
    const auto out_grad = by_head(grads[0], mask.rows(), options.head_dim);
    const Qkv sums{all.q.new_zeros(all.q.sizes()), all.k.new_zeros(all.k.sizes()),
                   all.v.new_zeros(all.v.sizes())};
    const c10::AutoGradMode records(true);
    for (const QueryChunk& chunk : chunks) {
      const Qkv part = chunk.cut(all);
      const Tensors in{leaf(part.q), leaf(part.k), leaf(part.v)};
      const auto found = backpropagate({chunk.attend({in[0], in[1], in[2]}, options, mask)},
                                       {chunk.queries(out_grad)}, in);
      const Qkv sum = chunk.cut(sums);
      // Changed scores need not depend on these two.
      if (found[0].defined()) sum.q.add_(found[0]);
      if (found[1].defined()) sum.k.add_(found[1]);
      sum.v.add_(found[2]);
    }
    return {by_token(sums.q, kept.q), by_token(sums.k, kept.k), by_token(sums.v, kept.v)};
  };
  return differentiable({qkv.q, qkv.k, qkv.v}, {by_token(out, kept.q)}, backward)[0];
}

at::Tensor cached_attention_reference(const Qkv& qkv, const AttentionOptions& options,
                                      int64_t window, KvSlot& slot) {
  const Qkv added = by_head(qkv, 1, options.head_dim);
  const int64_t earlier = slot.length;
  append(slot.keys, earlier, added.k[0]);
  append(slot.values, earlier, added.v[0]);
  slot.length += qkv.q.size(0);
  const int64_t first = window > 0 ? std::max<int64_t>(earlier + 1 - window, 0) : 0;
  const Qkv in{added.q, slot.keys.slice(1, first, slot.length).unsqueeze(0),
               slot.values.slice(1, first, slot.length).unsqueeze(0)};
  Sight sight;
  if (qkv.q.size(0) > 1 || options.rescoring.change != nullptr) {
    const auto columns = tensors::indices(slot.length, qkv.q.device());
    const auto behind = columns.slice(0, earlier).unsqueeze(1) - columns.slice(0, first);
    const auto hidden = (behind < 0).logical_or(behind >= (window > 0 ? window : slot.length));
    sight = {hidden.unsqueeze(0), behind, columns.slice(0, earlier).unsqueeze(0)};
  }
  return by_token(mix_values(probabilities(in, options, sight), in), qkv.q);
}

}  // namespace ingot::ops
