#pragma once

#include <cstdint>
#include <span>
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

  int64_t counted_targets() const;

  /// Adds a row from `length + 1` tokens, with positions that count through it, and returns those.
  std::span<int32_t> append_row(std::span<const int32_t> tokens);
};

}  // namespace ingot::data
