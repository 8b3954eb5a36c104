#pragma once

#include "ops/mlp.h"

namespace ingot::ops {

/// The projections of `mlp`, with no bias and no dropout.
struct Expert {
  Projection widen;
  Projection down;
};

/// For each token, the sum over its slots of weight * expert(x), in a fixed order.
///   x  [N, D]  N may be 0
///   choices  [N, k]  int64: an index in `experts`, or negative for a slot that adds nothing. A
///                    token names an expert at most once.
///   weights  [N, k]  fp32
/// Returns [N, D] in the type of x, joined to x and to `weights` in the graph even if no slot is
/// in use. An expert without a token is not touched. All experts have one width. Waits for the
/// device once. Keeps x, the weights and, as `options` say, each slot's projections.
at::Tensor experts(const at::Tensor& x, const at::Tensor& choices, const at::Tensor& weights,
                   const std::vector<Expert>& experts, const MlpOptions& options);
at::Tensor experts_portable(const at::Tensor& x, const at::Tensor& choices,
                            const at::Tensor& weights, const std::vector<Expert>& experts,
                            const MlpOptions& options);
at::Tensor experts_reference(const at::Tensor& x, const at::Tensor& choices,
                             const at::Tensor& weights, const std::vector<Expert>& experts,
                             const MlpOptions& options);

}  // namespace ingot::ops
