#pragma once

#include <functional>

#include "ops/dropout.h"
#include "ops/mask.h"

namespace ingot {
class ScoreChange;
}

namespace ingot::ops {

struct Qkv {
  at::Tensor q;  // [N, H * d]
  at::Tensor k;  // [N, K * d]
  at::Tensor v;  // [N, K * d]
};

/// A change to the scores, in plain ATen ops, and where in the model they are.
struct Rescoring {
  const ScoreChange* change = nullptr;
  int64_t layer = 0;
  int64_t first_head = 0;  // of those that this rank has
  int64_t heads = 0;       // of the whole model
};

struct AttentionOptions {
  int64_t head_dim;
  double scale;
  double soft_cap = 0;  // c turns a scaled score t into c tanh(t / c); 0 is none
  Dropout dropout;      // of the probabilities
  Rescoring rescoring;  // after the cap. With one, every form but the reference is the chunked one.

  bool is_plain() const {
    return soft_cap == 0 && dropout.rate == 0 && rescoring.change == nullptr;
  }
};

/// Causal softmax attention over N = B * T tokens. Query head h reads key/value head h / (H / K).
/// Returns [N, H * d]. Works tile by tile in fp32 and skips masked tiles, so no [T, T] matrix
/// exists. Keeps its inputs, its output and one number per query and head.
at::Tensor attention(const Qkv& qkv, const AttentionOptions& options, const Mask& mask);
/// LibTorch's flash attention where that applies, and else `attention_chunked`.
at::Tensor attention_portable(const Qkv& qkv, const AttentionOptions& options, const Mask& mask);
at::Tensor attention_reference(const Qkv& qkv, const AttentionOptions& options, const Mask& mask);

/// For any device, type and options: a few hundred queries at a time, against the keys that they
/// can see. Keeps only its inputs.
at::Tensor attention_chunked(const Qkv& qkv, const AttentionOptions& options, const Mask& mask);

/// Causal attention within each of the mask's spans and within its window, on [N, heads, d].
using SpanKernel = std::function<at::Tensor(const Qkv&)>;
/// Plain attention through such a kernel, as flash attention is.
at::Tensor attention_by_spans(const Qkv& qkv, int64_t head_dim, const Mask& mask,
                              const SpanKernel& kernel);

/// The keys and values that one layer has seen of one sequence.
struct KvSlot {
  at::Tensor keys;    // [K, capacity, d]  fp32; grown as needed
  at::Tensor values;  // the same
  int64_t length = 0;
};

/// Appends the next tokens to `slot`, and attends from each to the last `window` keys, or to all
/// if that is 0. Has no backward pass, and no dropout.
at::Tensor cached_attention(const Qkv& qkv, const AttentionOptions& options, int64_t window,
                            KvSlot& slot);
at::Tensor cached_attention_reference(const Qkv& qkv, const AttentionOptions& options,
                                      int64_t window, KvSlot& slot);

}  // namespace ingot::ops
