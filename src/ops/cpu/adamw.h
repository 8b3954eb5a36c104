#pragma once

#include <cstdint>

namespace ingot::ops::cpu {

/// Flat buffers of `size` elements. With g = grad_scale * grad:
///   m = beta1 m + (1 - beta1) g;  v = beta2 v + (1 - beta2) g^2
///   weight = keep * weight - step_size * m / (sqrt(v) * root_correction + eps)
struct AdamW {
  int64_t size;
  float* weight;
  const float* grad;
  float* m;
  float* v;
  void* bf16_weight;  // receives the new weights, rounded; optional
  double beta1;
  double beta2;
  float grad_scale;
  float keep;
  float step_size;
  float root_correction;
  float eps;
};

void adamw(const AdamW& args);

}  // namespace ingot::ops::cpu
