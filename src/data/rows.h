#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "data/batch.h"

namespace ingot::data {

/// A point in an epoch of one source, in a few integers. The empty one is the start.
using Cursor = std::vector<int64_t>;

/// What became of the rows of some files.
struct Tally {
  int64_t documents = 0;  // or chats; with those truncated and dropped
  int64_t empty = 0;
  int64_t bad_rows = 0;
  int64_t truncated = 0;  // longer than a row, and cut
  int64_t dropped = 0;    // for having no target within a row

  Tally& operator+=(const Tally& other);
};

/// The id at which attention and positions restart.
struct Separator {
  int32_t id;
  bool opens;  // it is the first token of a document, and not the last
};

/// What all rows of a source have in common.
struct RowFormat {
  int64_t length = 0;
  std::optional<Separator> separator;
  std::vector<int32_t> ignored;  // ids that are never targets

  RowFormat at(int64_t other_length) const { return {other_length, separator, ignored}; }
};

/// The rows that running tokens fill, each sharing its last token with the next.
constexpr int64_t rows_in(int64_t tokens, int64_t length) {
  return tokens > 0 ? (tokens - 1) / length : 0;
}

/// A fixed list of rows. Immutable, and safe to share between threads.
class Rows {
 public:
  explicit Rows(RowFormat format) : format_(std::move(format)) {}
  virtual ~Rows() = default;

  int64_t length() const { return format_.length; }
  virtual int64_t size() const = 0;
  /// The inputs of a row that are not padding.
  virtual int64_t filled(int64_t /*row*/) const { return length(); }

  /// Adds a row to a batch of the same length.
  void append(int64_t row, Batch& batch) const;
  Batch read(int64_t first, int64_t count) const;

 protected:
  /// A row being made. Each vector has `length() + 1` items, and starts as padding: all zeros.
  struct Draft {
    std::vector<int32_t> tokens;
    std::vector<uint8_t> counted;  // whether the token is a target of the one before it
    std::vector<int32_t> positions;
  };

  virtual void write(int64_t row, Draft& draft) const = 0;

 private:
  RowFormat format_;
};

}  // namespace ingot::data
