#pragma once

#include <array>
#include <functional>
#include <set>
#include <vector>

#include "base/random.h"

namespace ingot::test {

/// A level of each factor.
using Levels = std::vector<size_t>;
/// Two factors, each with a level.
using LevelPair = std::array<size_t, 4>;

/// Calls `visit` with each way to choose a level of factors of these sizes.
inline void for_each_choice(const Levels& sizes, const std::function<void(const Levels&)>& visit) {
  for (Levels levels(sizes.size()); levels.back() < sizes.back();) {
    visit(levels);
    for (size_t factor = 0; ++levels[factor] == sizes[factor] && factor + 1 < sizes.size();)
      levels[factor++] = 0;
  }
}

inline std::vector<LevelPair> pairs_in(const Levels& levels) {
  std::vector<LevelPair> pairs;
  for (size_t second = 0; second < levels.size(); ++second) {
    for (size_t first = 0; first < second; ++first)
      pairs.push_back({first, levels[first], second, levels[second]});
  }
  return pairs;
}

/// Few choices that together show each of the `open` pairs. `shown` gives those that a choice
/// shows, and none for an impossible one. Each choice is the best of some random ones that have the
/// first pair that is left.
inline std::vector<Levels> covering(
    const Levels& sizes, std::set<LevelPair> open, const Random& random,
    const std::function<std::vector<LevelPair>(const Levels&)>& shown) {
  constexpr int kCandidates = 24;
  std::vector<Levels> choices;
  uint64_t draws = 0;
  while (!open.empty()) {
    const auto [first, first_level, second, second_level] = *open.begin();
    Levels best;
    int64_t most = 0;
    for (int candidate = 0; candidate < kCandidates || most == 0; ++candidate) {
      Levels levels;
      for (const size_t size : sizes) levels.push_back(random.bits(draws++) % size);
      levels[first] = first_level;
      levels[second] = second_level;
      const int64_t gain = std::ranges::count_if(
          shown(levels), [&](const LevelPair& pair) { return open.contains(pair); });
      if (gain > most) std::tie(best, most) = std::pair(levels, gain);
    }
    for (const LevelPair& pair : shown(best)) open.erase(pair);
    choices.push_back(best);
  }
  return choices;
}

}  // namespace ingot::test
