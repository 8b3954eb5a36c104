#include "data/rows.h"

#include <algorithm>

namespace ingot::data {

Tally& Tally::operator+=(const Tally& other) {
  documents += other.documents;
  empty += other.empty;
  bad_rows += other.bad_rows;
  truncated += other.truncated;
  dropped += other.dropped;
  return *this;
}

void Rows::append(int64_t row, Batch& batch) const {
  const size_t size = length() + 1;
  Draft draft{std::vector<int32_t>(size), std::vector<uint8_t>(size), std::vector<int32_t>(size)};
  write(row, draft);
  auto& [tokens, counted, positions] = draft;
  if (const auto& separator = format_.separator) {
    for (int64_t column = 1; column < length(); ++column) {
      const bool restarts =
          positions[column] == 0 || tokens[column - (separator->opens ? 0 : 1)] == separator->id;
      positions[column] = restarts ? 0 : positions[column - 1] + 1;
    }
  }
  ++batch.rows;
  batch.filled.push_back(static_cast<int32_t>(filled(row)));
  batch.inputs.insert(batch.inputs.end(), tokens.begin(), tokens.end() - 1);
  batch.positions.insert(batch.positions.end(), positions.begin(), positions.end() - 1);
  for (size_t column = 1; column < size; ++column) {
    const bool counts =
        counted[column] != 0 && std::ranges::count(format_.ignored, tokens[column]) == 0;
    batch.targets.push_back(counts ? tokens[column] : kIgnored);
  }
}

Batch Rows::read(int64_t first, int64_t count) const {
  Batch batch{.length = length()};
  for (int64_t row = first; row < first + count; ++row) append(row, batch);
  return batch;
}

}  // namespace ingot::data
