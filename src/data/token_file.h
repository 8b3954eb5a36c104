#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "data/input_file.h"
#include "data/token_layout.h"

namespace ingot::data {

/// A mapped file of token ids. Safe to share between threads.
class TokenFile {
 public:
  struct Scan {
    int64_t largest_id = 0;
    std::string checksum;
  };

  explicit TokenFile(InputFile input, const std::stop_token& stop = {});

  const InputFile& input() const { return input_; }
  int64_t size() const { return layout_.count; }

  /// Reads `count` tokens once, on all threads, and leaves none of them resident. An id below 0,
  /// outside the vocabulary or too large for int32 is an InputError.
  Scan scan(int64_t first, int64_t count, std::optional<int64_t> vocab_size) const;

  /// Fills `tokens`, with the same check.
  void read(int64_t first, std::span<int32_t> tokens, std::optional<int64_t> vocab_size) const;

 private:
  std::string_view bytes_of(int64_t first, int64_t count) const;
  int64_t checked_largest(int64_t first, int64_t count, std::optional<int64_t> vocab_size) const;

  InputFile input_;
  MappedFile file_;  // outlasts the eviction of a download, and holds no descriptor
  TokenLayout layout_;
};

/// The InputError for an id that is negative or outside the vocabulary.
[[noreturn]] void refuse_id(std::string place, int64_t offset, const std::string& id,
                            std::optional<int64_t> vocab_size);

}  // namespace ingot::data
