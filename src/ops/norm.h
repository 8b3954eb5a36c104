#pragma once

#include "ops/autograd.h"
#include "parallel/group.h"

namespace ingot::ops {

/// gain * x / sqrt(mean(x^2) + eps) + bias.
struct Norm {
  Weight gain;  // [D]  fp32 or bf16; optional
  double eps;
  at::ScalarType type;          // of the normed output
  Weight bias;                  // the same
  bool centers = false;         // x less its mean takes the place of x: LayerNorm
  bool gain_is_offset = false;  // the gain is 1 plus the weight
  /// If set, its members each have a part of the channels, `spread_width` in all. Such a norm does
  /// not centre, and takes its reference form.
  parallel::Group* spread = nullptr;
  int64_t spread_width = 0;

  /// The gain in fp32, outside autograd, for kernels. `like` has the width and the device.
  at::Tensor wide_gain(const at::Tensor& like) const;
  /// Of the last dimension, in plain ATen ops, at least in fp32.
  at::Tensor reference(const at::Tensor& x) const;
};

struct AddNorm {
  at::Tensor stream;  // [N, D]  fp32: residual + branch
  at::Tensor normed;  // [N, D]
  /// Writes `normed` again from what is kept anyway; empty where only it can be kept.
  std::function<void()> renew;
};

/// Adds a branch to the residual stream and normalises the sum, reading each input once.
///   residual  [N, D]  fp32; N may be 0
///   branch    [N, D]  of `norm.type`; undefined to only normalise. Using the returned stream in
///                     place of the residual still saves a pass in the backward direction.
/// Keeps `stream` and a scale and a mean per row. Without a bias, it gives the same bits for any
/// thread count.
AddNorm add_norm(const at::Tensor& residual, const at::Tensor& branch, const Norm& norm);
AddNorm add_norm_portable(const at::Tensor& residual, const at::Tensor& branch, const Norm& norm);
AddNorm add_norm_reference(const at::Tensor& residual, const at::Tensor& branch, const Norm& norm);

/// Frees the memory of `input.normed`, and renews it when the backward pass reaches `output`, which
/// is returned. Only ops that ran before may have kept it, and nothing may read it meanwhile.
at::Tensor shed_until_backward(const AddNorm& input, const at::Tensor& output);

}  // namespace ingot::ops
