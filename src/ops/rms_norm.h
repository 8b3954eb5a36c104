#pragma once

#include "ops/autograd.h"

namespace ingot::ops {

struct RmsNorm {
  Weight gain;  // [D]  fp32 or bf16
  double eps;
  at::ScalarType type;  // of the normed output
};

struct AddRmsNorm {
  at::Tensor stream;  // [N, D]  fp32: residual + branch
  at::Tensor normed;  // [N, D]  gain * stream / sqrt(mean(stream^2) + eps)
};

/// Adds a branch to the residual stream and normalises the sum, reading each input once.
///   residual  [N, D]  fp32; N may be 0
///   branch    [N, D]  of `norm.type`; undefined to only normalise. Using the returned stream in
///                     place of the residual still saves a pass in the backward direction.
/// Keeps `stream` and one scale per row. Gives the same bits for any thread count.
AddRmsNorm add_rms_norm(const at::Tensor& residual, const at::Tensor& branch, const RmsNorm& norm);
AddRmsNorm add_rms_norm_portable(const at::Tensor& residual, const at::Tensor& branch,
                                 const RmsNorm& norm);
AddRmsNorm add_rms_norm_reference(const at::Tensor& residual, const at::Tensor& branch,
                                  const RmsNorm& norm);

}  // namespace ingot::ops
