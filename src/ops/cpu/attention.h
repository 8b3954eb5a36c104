#pragma once

#include "ops/cpu/noise.h"

namespace ingot::ops::cpu {

/// Causal attention over B rows of T tokens; N = B * T. All matrices have one type.
struct Attention {
  Matrix q;                  // [N, H * d]
  Matrix k;                  // [N, K * d]
  Matrix v;                  // [N, K * d]
  int64_t length;            // T
  int64_t head_dim;          // d
  const int32_t* positions;  // [N]  a token sees this many before it …
  int64_t window;            // … and at most this many with itself; 0 is no limit
  float scale;
  float soft_cap;     // 0 is none
  Dropping dropping;  // of the probabilities
  Matrix out;         // [N, H * d]
  float* log_sums;    // [B, H, T]  of each query's scores, to base 2
};

struct AttentionGrads {
  Matrix out;
  Matrix q;
  Matrix k;
  Matrix v;
};

void attention(const Attention& args);
/// Reads `grads.out` and the forward results in `args`, and writes the other gradients.
void attention_backward(const Attention& args, const AttentionGrads& grads);

/// About the most working memory that the backward pass touches, for `kv_count` = B * K.
int64_t attention_scratch_bytes(int64_t length, int64_t head_dim, int64_t kv_count,
                                int64_t threads);

}  // namespace ingot::ops::cpu
