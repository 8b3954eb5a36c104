#pragma once

#include "params/store.h"

// The optimizer's passes over flat fp32 buffers.
namespace ingot::ops {

/// Also of bf16. An fp64 scalar on the same device, summed in a fixed order.
at::Tensor sum_squares(const at::Tensor& flat);
at::Tensor sum_squares_portable(const at::Tensor& flat);
at::Tensor sum_squares_reference(const at::Tensor& flat);

struct AdamWStep {
  double lr;
  double beta1;
  double beta2;
  double eps;
  double weight_decay;
  int64_t count;      // of updates, this one included
  double grad_scale;  // what clipping multiplies the gradient by
};

/// Clips, updates both moments and the weights, and rounds the compute copy, all in one pass.
/// May overwrite the gradient.
void adamw(const params::Buffers& flat, const at::Tensor& m, const at::Tensor& v,
           const AdamWStep& step);
void adamw_portable(const params::Buffers& flat, const at::Tensor& m, const at::Tensor& v,
                    const AdamWStep& step);
void adamw_reference(const params::Buffers& flat, const at::Tensor& m, const at::Tensor& v,
                     const AdamWStep& step);

}  // namespace ingot::ops
