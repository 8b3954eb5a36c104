#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "text/node.h"
#include "text/vocabulary.h"

namespace ingot::text {

/// Byte-pair encoding over a byte-level vocabulary. Safe to share between threads.
class Bpe {
 public:
  Bpe(const Node& model, const Vocabulary& vocabulary);

  /// Appends the ids of one word of n bytes, in O(n log n) time.
  void encode(std::string_view word, std::vector<TokenId>& ids) const;

 private:
  static constexpr TokenId kNone = -1;

  struct Merge {
    TokenId left = kNone;
    TokenId right = kNone;
    TokenId result = kNone;  // kNone in an empty slot
    uint32_t rank = 0;
  };

  void read_bytes(const Node& model, const Vocabulary& vocabulary);
  void read_merges(const Node& merges, const Vocabulary& vocabulary);
  /// The slot that holds this pair, or the empty one that would.
  size_t slot_of(TokenId left, TokenId right) const;

  void append_bytes(std::string_view word, std::vector<TokenId>& ids) const;
  void encode_uncached(std::string_view word, std::vector<TokenId>& ids) const;
  /// Applies the merges to the ids from `first` on: the lowest rank first, then the leftmost.
  void merge(std::vector<TokenId>& ids, size_t first) const;

  std::array<TokenId, 256> byte_ids_{};  // kNone for a byte with no token
  TokenId unknown_ = kNone;              // stands in for such a byte, which is dropped otherwise
  bool fuse_unknown_;
  std::vector<Merge> merges_;  // open addressing; a power of two long, or empty
  std::unordered_map<std::string, TokenId> whole_words_;  // filled under ignore_merges
  uint32_t serial_;                                       // marks its entries in the word cache
};

}  // namespace ingot::text
