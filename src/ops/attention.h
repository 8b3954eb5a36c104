#pragma once

#include "ops/qkv_rotary.h"

namespace ingot::ops {

/// Which keys a query sees: its own and the `positions` before it, in its row, within the window.
struct Mask {
  at::Tensor positions;  // [B, T]  int32; they restart at 0 where a document does
  int64_t window = 0;    // the most keys that a query sees; 0 is no limit
};

/// Causal softmax attention over N = B * T tokens. Query head h reads key/value head h / (H / K).
/// Returns [N, H * d]. Works tile by tile in fp32 and skips masked tiles, so no [T, T] matrix
/// exists. Keeps its inputs, its output and one number per query and head.
at::Tensor attention(const Qkv& qkv, int64_t head_dim, double scale, const Mask& mask);
at::Tensor attention_reference(const Qkv& qkv, int64_t head_dim, double scale, const Mask& mask);

/// The keys and values that one layer has seen of one sequence.
struct KvSlot {
  at::Tensor keys;    // [K, capacity, d]  fp32; grown as needed
  at::Tensor values;  // the same
  int64_t length = 0;
};

/// Appends the next tokens to `slot`, and attends from them to all of it. Has no backward pass.
at::Tensor cached_attention(const Qkv& qkv, int64_t head_dim, double scale, KvSlot& slot);

}  // namespace ingot::ops
