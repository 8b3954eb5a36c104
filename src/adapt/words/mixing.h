#pragma once

#include <cstdint>
#include <span>
#include <vector>

// From similarities to the weights of a sum.
namespace ingot::adapt {

struct Term {
  int32_t index;
  double weight;
};

/// Weights that sum to 1. Those of zero are left out.
using Mix = std::vector<Term>;

/// The point of the simplex that is nearest to `scores`, of which there is at least one.
Mix sparsemax(std::span<const float> scores);

/// The softmax of the `count` highest scores over `temperature`, where item i has the score
/// scores[slots[i]]. The lower item wins a tie.
Mix softmax_of_top(std::span<const float> scores, std::span<const int32_t> slots, int64_t count,
                   double temperature);

}  // namespace ingot::adapt
