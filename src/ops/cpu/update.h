#pragma once

#include <cstdint>

// The passes of ops/flat_update.h, which has their formulas, over `size` elements.
namespace ingot::ops::cpu {

/// A smaller moment becomes 0. It also stands in for a divisor of 0, whose dividend is then 0 too.
inline constexpr float kTiny = 0x1p-110F;

struct Descent {
  int64_t size;
  float* weight;
  void* bf16_weight;  // receives the new weights, rounded; optional
  float step;
  float decay;
  bool cautious;
  float* z;  // optional
  float beta;
  float share;
};

struct Adam {
  const float* grad;
  float* m;  // optional
  float* v;
  double beta1;
  double beta2;
  float grad_scale;
  float m_share;
  float grad_share;
  float v_floor;
  float v_offset;
  float root_scale;
  float eps;
  bool atan;
};

void descend(const float* direction, const Descent& descent);
void adam(const Adam& adam, const Descent& descent);
/// Writes two sums.
void adam_sums(const Adam& adam, int64_t size, bool of_directions, double* sums);

}  // namespace ingot::ops::cpu
