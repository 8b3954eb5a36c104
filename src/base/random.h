#pragma once

#include <cstdint>
#include <string_view>

namespace ingot {

/// An endless table of random numbers, named by a seed, a purpose and any further labels.
/// It has no state: the same name and index give the same number, in any order, on any thread.
class Random {
 public:
  Random(uint64_t seed, std::string_view purpose);

  /// An independent table for a step, an epoch, a row or a tensor name.
  Random fork(uint64_t label) const;
  Random fork(std::string_view label) const;

  uint64_t bits(uint64_t index) const;
  /// In [0, 1).
  double uniform(uint64_t index) const;
  /// Mean 0, deviation 1.
  float normal(uint64_t index) const;

 private:
  explicit Random(uint64_t key) : key_(key) {}

  uint64_t key_;
};

/// The element at `index` in a random order of 0 … size-1. Needs no table.
uint64_t permuted(const Random& random, uint64_t index, uint64_t size);

}  // namespace ingot
