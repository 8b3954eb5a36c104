#include "data/batch.h"

#include <algorithm>
#include <numeric>

namespace ingot::data {

int64_t Batch::counted_targets() const {
  return std::ssize(targets) - std::ranges::count(targets, kIgnored);
}

std::span<int32_t> Batch::append_row(std::span<const int32_t> tokens) {
  ++rows;
  inputs.insert(inputs.end(), tokens.begin(), tokens.end() - 1);
  targets.insert(targets.end(), tokens.begin() + 1, tokens.end());
  positions.resize(inputs.size());
  const auto row = std::span(positions).last(length);
  std::iota(row.begin(), row.end(), 0);
  return row;
}

}  // namespace ingot::data
