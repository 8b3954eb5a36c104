#pragma once

#include "ops/cpu/matrix.h"

namespace ingot::ops::cpu {

struct RmsNormForward {
  Matrix residual;    // [N, D]  fp32
  Matrix branch;      // [N, D]  the type of `normed`; optional
  const float* gain;  // [D]
  float eps;
  Matrix stream;  // [N, D]  fp32; without a branch, it is `residual` and is not written
  Matrix normed;  // [N, D]
  float* scales;  // [N]     1 / sqrt(mean(stream^2) + eps)
};

struct RmsNormBackward {
  Matrix stream;
  const float* scales;
  const float* gain;
  Matrix normed_grad;
  Matrix stream_grad;    // fp32; optional
  Matrix residual_grad;  // fp32
  Matrix branch_grad;    // the same values in the type of `normed_grad`; optional
  float* gain_grad;      // added to; optional
};

void rms_norm(const RmsNormForward& args);
void rms_norm_backward(const RmsNormBackward& args);

}  // namespace ingot::ops::cpu
