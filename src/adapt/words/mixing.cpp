#include "adapt/words/mixing.h"

#include <algorithm>
#include <cmath>

namespace ingot::adapt {

Mix sparsemax(std::span<const float> scores) {
  double threshold = static_cast<double>(std::ranges::max(scores)) - 1;
  Mix mix;
  for (int32_t index = 0; index < std::ssize(scores); ++index) {
    if (scores[index] > threshold) mix.push_back({index, scores[index]});
  }
  // Michelot's method, which needs no sorting: the threshold of those left only ever rises.
  do {
    double sum = 0;
    for (const auto& term : mix) sum += term.weight;
    threshold = (sum - 1) / static_cast<double>(mix.size());
  } while (std::erase_if(mix, [&](const Term& term) { return term.weight <= threshold; }) > 0);
  for (auto& term : mix) term.weight -= threshold;
  mix.shrink_to_fit();
  return mix;
}

Mix softmax_of_top(std::span<const float> scores, std::span<const int32_t> slots, int64_t count,
                   double temperature) {
  Mix mix;  // the highest first
  for (int32_t index = 0; index < std::ssize(slots); ++index) {
    const double score = scores[slots[index]];
    if (std::ssize(mix) == count) {
      if (score <= mix.back().weight) continue;
      mix.pop_back();
    }
    mix.insert(std::ranges::upper_bound(mix, score, std::greater(), &Term::weight), {index, score});
  }
  const double highest = mix.empty() ? 0 : mix.front().weight;
  double sum = 0;
  for (auto& term : mix) sum += term.weight = std::exp((term.weight - highest) / temperature);
  for (auto& term : mix) term.weight /= sum;
  return mix;
}

}  // namespace ingot::adapt
