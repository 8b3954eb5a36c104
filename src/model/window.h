#pragma once

#include <cstdint>

namespace ingot::model {

/// A limit on attention that belongs to a step of training, and not to the model. 0 is none.
struct Window {
  int64_t keys = 0;   // the most that a query sees
  int64_t block = 0;  // a query sees only its own run of this many columns
};

}  // namespace ingot::model
