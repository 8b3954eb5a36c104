#pragma once

#include <cstdint>

// The passes of ops/flat_update.h, which has their formulas, over `size` elements.
namespace ingot::ops::cpu {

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

struct AdamSums {
  double ratios = 0;
  double directions = 0;
};

void descend(const float* direction, const Descent& descent);
void adam(const Adam& adam, const Descent& descent);
AdamSums adam_sums(const Adam& adam, int64_t size, bool of_directions);

}  // namespace ingot::ops::cpu
