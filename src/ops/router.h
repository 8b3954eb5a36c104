#pragma once

#include "ops/autograd.h"
#include "ops/routing.h"

namespace ingot::ops {

struct Routes {
  at::Tensor scores;   // [N, E]  fp32: the softmax or sigmoid of the logits
  at::Tensor choices;  // [N, k]  int64, the best first
  at::Tensor weights;  // [N, k]  fp32
};

/// Chooses k of E experts for each token, all in fp32.
///   x  [N, D]  fp32 or bf16; N may be 0     gate  [E, D]  fp32 or bf16
///   bias  [E]  fp32, added to the scores for the choice alone; may be undefined
/// Ties go to the lower index. Gradients flow through `scores` and `weights`. Keeps x and
/// its results. The reference serves as the portable form.
Routes route(const at::Tensor& x, const Weight& gate, const at::Tensor& bias,
             const RouterOptions& options);
Routes route_reference(const at::Tensor& x, const Weight& gate, const at::Tensor& bias,
                       const RouterOptions& options);

}  // namespace ingot::ops
