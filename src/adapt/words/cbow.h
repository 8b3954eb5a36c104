#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "adapt/words/fasttext.h"

namespace ingot::adapt {

struct CbowSettings {
  int64_t dim = 0;
  int64_t epochs = 0;
  int64_t min_count = 0;
  int64_t seed = 0;
  int threads = 1;  // which update without locks, so only one gives the same
                    // vectors each time
};

struct Learnt {
  std::vector<std::string> words;  // those seen `min_count` times, the most frequent first
  WordVectors vectors;
};

/// fastText's continuous bag of words, with negative sampling and n-grams.
/// `corpus` holds indices of `spellings`, and that of kLineEnd after each line.
/// Fewer than two words learn nothing.
Learnt train_cbow(std::span<const int32_t> corpus, std::span<const std::string> spellings,
                  const CbowSettings& settings);

}  // namespace ingot::adapt
