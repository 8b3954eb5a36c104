#pragma once

#include <cstdint>
#include <span>

namespace ingot::infer {

struct Sampling {
  double temperature = 0.8;  // 0 takes the likeliest token
  int64_t top_k = 0;         // keeps the k likeliest, and any that tie with the last; 0 keeps all
  double top_p = 1;          // then keeps the fewest likeliest whose probability reaches this
};

/// The id that `draw`, uniform in [0, 1), picks. An id whose logit is minus infinity is never
/// picked.
int32_t sample(std::span<const float> logits, const Sampling& sampling, double draw);

}  // namespace ingot::infer
