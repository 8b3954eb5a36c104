#include "infer/sampler.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

namespace ingot::infer {
namespace {

struct Candidate {
  int32_t id;
  double weight;
};

/// The first candidate at which the running sum of weights passes `share` of the whole.
auto reaching(std::vector<Candidate>& candidates, double share) {
  double rest = 0;
  for (const auto& candidate : candidates) rest += candidate.weight * share;
  return std::find_if(candidates.begin(), candidates.end() - 1,
                      [&](const Candidate& candidate) { return (rest -= candidate.weight) <= 0; });
}

}  // namespace

int32_t sample(std::span<const float> logits, const Sampling& sampling, double draw) {
  const auto best = std::ranges::max_element(logits);
  if (!std::isfinite(*best)) throw std::runtime_error("the model's logits are not finite");
  if (sampling.temperature == 0) return static_cast<int32_t>(best - logits.begin());

  std::vector<Candidate> candidates;
  for (int32_t id = 0; id < std::ssize(logits); ++id) {
    const double weight = std::exp((logits[id] - *best) / sampling.temperature);
    if (weight > 0) candidates.push_back({id, weight});
  }
  if (sampling.top_k > 0 && sampling.top_k < std::ssize(candidates)) {
    auto ranked = candidates;
    const auto last = ranked.begin() + sampling.top_k - 1;
    std::ranges::nth_element(ranked, last, std::greater(), &Candidate::weight);
    std::erase_if(candidates, [&](const Candidate& other) { return other.weight < last->weight; });
  }
  if (sampling.top_p < 1) {
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::weight);
    candidates.erase(reaching(candidates, sampling.top_p) + 1, candidates.end());
  }
  return reaching(candidates, draw)->id;
}

}  // namespace ingot::infer
