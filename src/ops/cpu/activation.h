#pragma once

#include "ops/cpu/matrix.h"

namespace ingot::ops::cpu {

enum class Activation { kSilu, kRelu, kSigmoid, kGelu, kGeluTanh };

/// hidden = activation(gate) * up. All are [N, I] and of one type.
struct Gating {
  Activation activation;
  Matrix gate;
  Matrix up;      // optional
  Matrix hidden;  // optional in the backward pass, which forms it again so that it need not be kept
};

/// Each may be the matrix of the same name in Gating.
struct GatingGrads {
  Matrix hidden;  // read
  Matrix gate;
  Matrix up;
  /// [N], optional. The loss then sees each row of `hidden` times its weight: that is what is
  /// formed again, and what the gradient that is read belongs to.
  const float* weights = nullptr;
  float* weights_grad = nullptr;
};

void activate(const Gating& args);
void activate_backward(const Gating& args, const GatingGrads& grads);

}  // namespace ingot::ops::cpu
