#include "base/random.h"

#include <xxhash.h>

#include <bit>
#include <cmath>
#include <numbers>
#include <utility>

namespace ingot {
namespace {

constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

/// SplitMix64's finaliser: a bijection in which every input bit reaches every output bit.
uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

}  // namespace

Random::Random(uint64_t seed, std::string_view purpose) : Random(Random(mix(seed)).fork(purpose)) {}

Random Random::fork(uint64_t label) const { return Random(mix(~bits(label))); }

Random Random::fork(std::string_view label) const {
  return Random(XXH3_64bits_withSeed(label.data(), label.size(), key_));
}

uint64_t Random::bits(uint64_t index) const { return mix(key_ + (index + 1) * kGoldenRatio); }

double Random::uniform(uint64_t index) const {
  return static_cast<double>(bits(index) >> 11) * 0x1p-53;
}

float Random::normal(uint64_t index) const {
  // Box-Muller, on the two halves of one word.
  const uint64_t word = bits(index);
  const float radial = (static_cast<float>(word >> 32) + 1.0F) * 0x1p-32F;
  const float turn = static_cast<float>(word & 0xffffffff) * 0x1p-32F;
  return std::sqrt(-2 * std::log(radial)) * std::cos(2 * std::numbers::pi_v<float> * turn);
}

uint64_t permuted(const Random& random, uint64_t index, uint64_t size) {
  // A Feistel network permutes the next power of four; walking its cycle comes back below `size`.
  constexpr uint64_t kRounds = 8;
  const int half = static_cast<int>(std::bit_width(size | 8) + 1) / 2;
  const uint64_t mask = (uint64_t{1} << half) - 1;
  do {
    uint64_t left = index >> half;
    uint64_t right = index & mask;
    for (uint64_t round = 0; round < kRounds; ++round) {
      left = std::exchange(right, left ^ (random.bits(right * kRounds + round) & mask));
    }
    index = (left << half) | right;
  } while (index >= size);
  return index;
}

}  // namespace ingot
