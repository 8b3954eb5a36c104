#pragma once

#include "params/unit.h"

// The optimizer's passes over flat fp32 buffers.
namespace ingot::ops {

/// Also of bf16. An fp64 scalar on the same device, summed in a fixed order.
at::Tensor sum_squares(const at::Tensor& flat);
at::Tensor sum_squares_portable(const at::Tensor& flat);
at::Tensor sum_squares_reference(const at::Tensor& flat);

/// How a direction u moves the weights w, by Δ = -(step·u + decay·w).
struct Descent {
  double step;
  double decay;
  bool cautious = false;  // no decay where u and w have opposite signs
  /// Schedule-free, if defined. Δ moves z, the average x takes `share` of the new z, and the
  /// weights are beta·x + (1 - beta)·z.
  at::Tensor z;
  double beta = 0;
  double share = 0;
};

/// Moves the weights and rounds their compute copy, in one pass.
void descend(const params::Buffers& flat, const at::Tensor& direction, const Descent& descent);
void descend_reference(const params::Buffers& flat, const at::Tensor& direction,
                       const Descent& descent);

/// Adam and its variants. With g = grad_scale · the gradient:
///   m ← beta1·m + (1 - beta1)·g        v ← max(beta2·v + (1 - beta2)·g², v_floor)
///   a = m_share·m + grad_share·g       b = root_scale·√(v + v_offset) + eps
///   u = a / b, or atan2(a, b)
struct Adam {
  at::Tensor m;  // undefined stands for a beta1 of 0
  at::Tensor v;
  double beta1;
  double beta2;
  double grad_scale;
  double m_share = 1;
  double grad_share = 0;
  double v_floor = 0;
  double v_offset = 0;
  double root_scale = 1;
  double eps = 0;
  bool atan = false;
};

/// Updates the moments and descends along u, all in one pass. May overwrite the gradient.
void adam(const params::Buffers& flat, const Adam& adam, const Descent& descent);
void adam_portable(const params::Buffers& flat, const Adam& adam, const Descent& descent);
void adam_reference(const params::Buffers& flat, const Adam& adam, const Descent& descent);

/// fp64 [2]: Σg²/v, and Σu² or else 0, as that pass would have them. It changes nothing.
at::Tensor adam_sums(const at::Tensor& grad, const Adam& adam, bool of_directions);
at::Tensor adam_sums_reference(const at::Tensor& grad, const Adam& adam, bool of_directions);

}  // namespace ingot::ops
