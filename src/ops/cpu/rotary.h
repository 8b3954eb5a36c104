#pragma once

#include "ops/cpu/matrix.h"

namespace ingot::ops::cpu {

/// For heads of which r channels turn.
struct Angles {
  Matrix cos;  // [N, r/2]  fp32
  Matrix sin;
  int64_t before;  // channels that stay as they are
  int64_t after;

  int64_t head_size() const { return before + 2 * cos.columns + after; }
};

struct Rotation {
  Matrix from;  // [N, heads * d]
  Matrix to;    // the same shape and type; may be `from`
  Angles angles;
  bool inverse = false;
};

/// Turns the pairs (i, i + r/2) of each head.
void rotate(const Rotation& args);

}  // namespace ingot::ops::cpu
