#pragma once

#include "ops/cpu/matrix.h"

namespace ingot::ops::cpu {

struct CrossEntropy {
  Matrix logits;           // [N, V]  fp32; overwritten
  const int64_t* targets;  // [N]     each in 0 … V-1
  float* losses;           // [N]
  float* log_sums;         // [N]     logsumexp of each row
  Matrix logits_grad;      // [N, V]  optional; may be `logits`
  float scale;             // the gradient is that of scale * (loss + z_loss * logsumexp^2)
  float z_loss;
  float soft_cap;  // c turns a logit t into c tanh(t / c); 0 is none
};

/// Loss and gradient a row at a time, so that the row's three passes stay in the cache.
void cross_entropy(const CrossEntropy& args);

}  // namespace ingot::ops::cpu
