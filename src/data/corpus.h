#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "data/block.h"

namespace ingot::data {

/// Tokenized documents in memory, none of them empty, at 2 bytes a token if the ids allow it and
/// else at 4.
class Corpus {
 public:
  /// Every id is below `id_limit`.
  explicit Corpus(int64_t id_limit);

  /// Adds the block's tokens from `first` up to `last`. With `joins`, they go on from the last
  /// document here.
  void append(const Block& block, int64_t first, int64_t last, bool joins);

  int64_t documents() const { return std::ssize(starts_) - 1; }
  int64_t tokens() const { return starts_.back(); }
  int64_t length(int64_t document) const { return starts_[document + 1] - starts_[document]; }
  int64_t largest_id() const { return largest_id_; }
  std::string fingerprint() const;

  /// Fills `ids` from within one document.
  void read(int64_t document, int64_t offset, std::span<int32_t> ids) const;
  /// For each token of a document, whether it may be a target; empty if all may.
  std::span<const uint8_t> counted(int64_t document) const;

 private:
  std::variant<std::vector<uint16_t>, std::vector<int32_t>> ids_;
  std::vector<uint8_t> counted_;
  std::vector<int64_t> starts_{0};  // of each document, then the total
  int32_t largest_id_ = 0;
};

}  // namespace ingot::data
