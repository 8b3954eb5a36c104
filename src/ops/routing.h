#pragma once

#include <cstdint>
#include <string>
#include <vector>

// How a router chooses experts, as plain data.
namespace ingot::ops {

enum class Scoring { kSoftmax, kSigmoid };

inline std::vector<std::string> spellings(Scoring /*tag*/) { return {"softmax", "sigmoid"}; }

struct RouterOptions {
  int64_t active = 1;  // k, the experts of a token
  Scoring scoring = Scoring::kSoftmax;
  bool normalizes = false;  // divides a token's weights by their sum
  double scale = 1;         // multiplies them after that
  /// Experts form this many runs, each of which scores the sum of its best two. Only those of the
  /// best `top_groups` can be chosen.
  int64_t groups = 1;
  int64_t top_groups = 1;
};

}  // namespace ingot::ops
