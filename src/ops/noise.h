#pragma once

#include <ATen/core/Tensor.h>

namespace ingot::ops {

/// Rounds each element of `from` (flat, fp32) to one of its two bf16 neighbours in `to`, the nearer
/// one more often, so that the mean is exact. The choice is a function of `key` plus the index.
/// Both forms give the same bits, and the second suits any device.
void round_stochastically(const at::Tensor& from, const at::Tensor& to, uint32_t key);
void round_stochastically_reference(const at::Tensor& from, const at::Tensor& to, uint32_t key);

/// Fills `flat` (fp32) with standard normal values, each a function of `key` and its index.
void fill_normal(const at::Tensor& flat, uint64_t key);
void fill_normal_reference(const at::Tensor& flat, uint64_t key);

}  // namespace ingot::ops
