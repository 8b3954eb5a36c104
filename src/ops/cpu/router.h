#pragma once

#include "ops/cpu/matrix.h"
#include "ops/routing.h"

namespace ingot::ops::cpu {

/// Added to the sum that a token's weights are divided by.
inline constexpr float kRouterEps = 1e-20F;

struct Routing {
  RouterOptions options;
  Matrix scores;     // [N, E]  fp32
  int64_t* choices;  // [N, k]
  float* weights;    // [N, k]
};

/// Turns the logits in `scores` into scores, and chooses by them plus `bias` [E], which may be
/// null. NaN counts as the best, so that it reaches the loss.
void route(const Routing& args, const float* bias);

/// Turns `grad` [N, E] from the gradient of the scores into that of the logits. `weights_grad`
/// [N, k] may be null.
void route_backward(const Routing& args, const float* weights_grad, const Matrix& grad);

}  // namespace ingot::ops::cpu
