#include "data/batch.h"

#include <algorithm>

namespace ingot::data {

int64_t Batch::counted_targets() const {
  return std::ssize(targets) - std::ranges::count(targets, kIgnored);
}

}  // namespace ingot::data
