#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::data {

/// The tokenized documents of one window: the unit of the token cache and of prepared shards.
struct Block {
  std::vector<int32_t> ids;
  std::vector<uint8_t> counted;  // per id, whether it may be a target; empty if all may
  std::vector<int64_t> ends;     // of each document, in `ids`; a document may be empty
  bool opens = true;             // the first document starts here, and not in an earlier block
  bool closes = true;            // the last one ends here

  int64_t documents() const { return std::ssize(ends); }
  int64_t start(int64_t document) const { return document == 0 ? 0 : ends[document - 1]; }

  /// `count` ids from `first` on, and their flags, which are empty if all count.
  std::span<const int32_t> ids_at(int64_t first, int64_t count) const;
  std::span<const uint8_t> counted_at(int64_t first, int64_t count) const;

  /// Adds a document. `flags` may be empty.
  void add(std::span<const int32_t> document, std::span<const uint8_t> flags);

  /// docs/formats.md gives the layout. An id takes 2 bytes if the largest allows it, and else 4.
  std::string to_bytes() const;
  /// Empty if the bytes are damaged.
  static std::optional<Block> from_bytes(std::string_view bytes);
};

/// Appends the `added` flags of `count` ids to those of `before` ids. Either list may be empty,
/// which says that all count.
void append_flags(std::vector<uint8_t>& flags, size_t before, std::span<const uint8_t> added,
                  size_t count);

}  // namespace ingot::data
