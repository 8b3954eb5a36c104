#pragma once

#include <cstdint>
#include <vector>

namespace ingot::data {

/// The target of a position that does not count in the loss.
inline constexpr int32_t kIgnored = -100;

/// Rows of tokens as a model sees them. Each vector is [rows, length].
struct Batch {
  int64_t rows = 0;
  int64_t length = 0;
  std::vector<int32_t> inputs;
  std::vector<int32_t> targets;
  /// Counts from 0 in each span that attends only to itself: a row, or a document in it.
  /// So the token at column i sees the columns from i - positions[i] to i.
  std::vector<int32_t> positions;
  /// [rows], of batches that were read from data: the inputs before a row's padding.
  std::vector<int32_t> filled;

  int64_t counted_targets() const;
};

}  // namespace ingot::data
