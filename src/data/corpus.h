#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace ingot::data {

/// Tokenized documents in memory, at 2 bytes a token if the ids allow it and else at 4.
class Corpus {
 public:
  /// Every id is below `id_limit`.
  explicit Corpus(int64_t id_limit);

  /// Adds to the document being written, which `end_document` closes.
  void append(std::span<const int32_t> ids);
  void end_document();

  int64_t documents() const { return std::ssize(starts_) - 1; }
  int64_t tokens() const { return starts_.back(); }
  int64_t length(int64_t document) const { return starts_[document + 1] - starts_[document]; }
  int64_t largest_id() const { return largest_id_; }
  std::string fingerprint() const;

  /// Fills `ids` from within one document.
  void read(int64_t document, int64_t offset, std::span<int32_t> ids) const;

 private:
  std::variant<std::vector<uint16_t>, std::vector<int32_t>> ids_;
  std::vector<int64_t> starts_{0};  // of each document, then the total
  int32_t largest_id_ = 0;
};

}  // namespace ingot::data
