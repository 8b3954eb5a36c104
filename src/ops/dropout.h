#pragma once

#include "ops/autograd.h"
#include "ops/cpu/noise.h"

namespace ingot::ops {

/// Zeroes a share of some values and scales up the rest. Which ones is a function of the seed of
/// the batch's row and the value's place in that row, so it needs no generator.
struct Dropout {
  double rate = 0;
  at::Tensor seeds;  // [B]  int64, on the device
  // Where the values lie, if a rank has only a part of them.
  int64_t length = 0;        // T; 0 where they are of all B * T tokens
  int64_t first_token = 0;   // of the B * T
  int64_t first_column = 0;  // or in attention, the first query head

  bool is_on() const { return rate > 0; }
  /// For kernels.
  cpu::Dropping dropping() const;
  /// Of values [B, …] whose other dimensions have these indices, in plain ATen ops.
  at::Tensor apply(const at::Tensor& values, const Tensors& indices) const;
};

/// Of x [B * T, W], or a part of it. Keeps nothing. All forms drop the same values.
at::Tensor dropout(const at::Tensor& x, const Dropout& dropout);
at::Tensor dropout_portable(const at::Tensor& x, const Dropout& dropout);
at::Tensor dropout_reference(const at::Tensor& x, const Dropout& dropout);

/// The same outside autograd, in the best form for the device. Returns x itself if dropout is off.
at::Tensor dropped(const at::Tensor& x, const Dropout& dropout);

}  // namespace ingot::ops
