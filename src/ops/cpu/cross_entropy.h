#pragma once

#include "ops/cpu/matrix.h"

namespace ingot::ops::cpu {

struct CrossEntropy {
  Matrix logits;           // [N, V]  fp32; overwritten
  const int64_t* targets;  // [N]
  int64_t first_id;        // of the first logit
  float* losses;           // [N]
  float* log_sums;         // [N]     logsumexp of each row
  Matrix logits_grad;      // [N, V]  optional; may be `logits`
  float scale;             // the gradient is that of scale * (loss + z_loss * logsumexp^2)
  float z_loss;
  float soft_cap;  // c turns a logit t into c tanh(t / c); 0 is none
};

/// Of some of a token's capped logits.
struct LogitSummary {
  float top;
  float sum;     // of exp(logit - top)
  float target;  // its logit, or 0 if it is not among them
};

/// Loss and gradient a row at a time, so that the row's three passes stay in the cache. Each target
/// is among the logits.
void cross_entropy(const CrossEntropy& args);

/// The same in two halves, for a part of the vocabulary. The first writes `own` [N], and the second
/// also needs the summaries of the `whole`.
void begin_cross_entropy(const CrossEntropy& args, LogitSummary* own);
void finish_cross_entropy(const CrossEntropy& args, const LogitSummary* own,
                          const LogitSummary* whole);

}  // namespace ingot::ops::cpu
