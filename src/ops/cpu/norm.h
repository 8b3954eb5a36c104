#pragma once

#include "ops/cpu/matrix.h"

namespace ingot::ops::cpu {

struct NormForward {
  Matrix residual;    // [N, D]  fp32
  Matrix branch;      // [N, D]  the type of `normed`; optional
  const float* gain;  // [D]
  const float* bias;  // [D]     optional
  float eps;
  Matrix stream;  // [N, D]  fp32; without a branch, it is `residual` and is not written
  Matrix normed;  // [N, D]
  float* means;   // [N]     if given, each row's mean is subtracted first
  float* scales;  // [N]     1 / sqrt(mean((stream - mean)^2) + eps)
};

struct NormBackward {
  Matrix stream;
  const float* means;
  const float* scales;
  const float* gain;
  Matrix normed_grad;
  Matrix stream_grad;    // fp32; optional
  Matrix residual_grad;  // fp32
  Matrix branch_grad;    // the same values in the type of `normed_grad`; optional
  float* gain_grad;      // added to; optional
};

void norm(const NormForward& args);
void norm_backward(const NormBackward& args);

}  // namespace ingot::ops::cpu
