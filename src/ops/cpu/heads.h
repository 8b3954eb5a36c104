#pragma once

#include "ops/cpu/rotary.h"

namespace ingot::ops::cpu {

/// Clamps, mixes, normalises and turns one projection's heads, each step if it is asked for.
/// Matrices are [N, W] and of one type, and vectors are [W], unless stated.
struct Shaping {
  Matrix own;
  float clip;  // 0 is none
  Matrix anchor;
  const float* of_anchor;
  const float* of_own;
  Matrix scales;  // [N, 2]  fp32: on the anchor and on `own`; optional
  int64_t group;  // channels that are normalised together; 0 is no norm
  const float* gain;
  const float* bias;  // optional
  float eps;
  Angles angles;     // optional
  bool interleaved;  // pairs are (2i, 2i + 1), not (i, i + r/2)
};

struct ShapingGrads {
  /// Each block of rows sums its own share of the vectors' gradients.
  static constexpr int64_t kBlockRows = 64;
  enum Vector { kGain, kBias, kOfAnchor, kOfOwn, kVectors };

  Matrix out;  // read
  Matrix own;
  Matrix anchor;
  Matrix scales;
  float* vectors;  // [blocks, kVectors, W]
};

void shape_heads(const Shaping& args, const Matrix& out);
/// Forms each row's intermediates again.
void shape_heads_backward(const Shaping& args, const ShapingGrads& grads);

}  // namespace ingot::ops::cpu
