#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/files.h"
#include "data/token_layout.h"

namespace ingot::data {

/// A mapped file of token ids. Safe to share between threads.
class TokenFile {
 public:
  struct Scan {
    int64_t largest_id = 0;
    std::string checksum;
  };

  explicit TokenFile(fs::path path);

  const fs::path& path() const { return path_; }
  int64_t size() const { return layout_.count; }

  /// Reads `count` tokens once, on all threads, and leaves none of them resident. An id below 0,
  /// outside the vocabulary or too large for int32 is an InputError.
  Scan scan(int64_t first, int64_t count, std::optional<int64_t> vocab_size) const;

  /// Fills `tokens` from a part that has been scanned.
  void read(int64_t first, std::span<int32_t> tokens) const;

 private:
  std::string_view bytes_of(int64_t first, int64_t count) const;
  int64_t checked_largest(int64_t first, int64_t count, std::optional<int64_t> vocab_size) const;

  fs::path path_;
  MappedFile file_;
  TokenLayout layout_;
};

}  // namespace ingot::data
