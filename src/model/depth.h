#pragma once

#include <cstdint>

namespace ingot::model {

/// How often a recurrent model's core runs in a pass. Other models ignore it.
struct Depth {
  int64_t iterations = 1;  // r
  int64_t graded = 1;      // k: the last ones, which get a gradient

  int64_t constant() const { return iterations - graded; }
};

}  // namespace ingot::model
