#pragma once

#include "ops/cpu/matrix.h"

namespace ingot::ops::cpu {

/// One token's attention to a cache. The four matrices have one row and one type.
struct NextAttention {
  Matrix q;       // [1, H * d]
  Matrix k;       // [1, K * d]
  Matrix v;       // [1, K * d]
  float* keys;    // [K, capacity, d]
  float* values;  // the same
  int64_t capacity;
  int64_t head_dim;  // d
  int64_t first;     // of the keys that it sees
  int64_t place;     // its own, below the capacity; k and v are stored there
  float scale;
  float soft_cap;  // 0 is none
  Matrix out;      // [1, H * d]
};

void next_attention(const NextAttention& args);

}  // namespace ingot::ops::cpu
