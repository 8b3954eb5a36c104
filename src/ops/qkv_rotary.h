#pragma once

#include "ops/linear.h"

namespace ingot::ops {

/// Per token, for each pair (i, i + d/2) of a head. Both are [N, d/2], fp32.
struct Angles {
  at::Tensor cos;
  at::Tensor sin;
};

struct Qkv {
  at::Tensor q;  // [N, H * d]
  at::Tensor k;  // [N, K * d]
  at::Tensor v;  // [N, K * d]
};

/// Projects x [N, D] to queries, keys and values in one product, and turns the first two in place.
/// `projection` has their (H + 2K) * d rows in that order. Keeps x.
Qkv qkv_rotary(const at::Tensor& x, const Projection& projection, int64_t kv_heads,
               const Angles& angles);
Qkv qkv_rotary_portable(const at::Tensor& x, const Projection& projection, int64_t kv_heads,
                        const Angles& angles);
Qkv qkv_rotary_reference(const at::Tensor& x, const Projection& projection, int64_t kv_heads,
                         const Angles& angles);

}  // namespace ingot::ops
