#pragma once

#include "ops/cpu/matrix.h"

namespace ingot::ops::cpu {

struct Rotation {
  Matrix from;  // [N, heads * d]
  Matrix to;    // the same shape and type; may be `from`
  Matrix cos;   // [N, d/2]  fp32
  Matrix sin;   // [N, d/2]  fp32
  bool inverse = false;
};

/// Turns the pairs (i, i + d/2) of each head.
void rotate(const Rotation& args);

}  // namespace ingot::ops::cpu
