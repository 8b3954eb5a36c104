#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "text/flat_map.h"
#include "text/tokenizer.h"

namespace ingot::text {

/// The merges of a BPE. Safe to apply from several threads.
class Merges {
 public:
  /// Its rank is after all that were added before.
  void add(TokenId left, TokenId right, TokenId result);

  /// Merges the ids from `first` on: the lowest rank first, and of those the leftmost. Says false,
  /// having spoilt them, if a merge reached further than a quarter of `window` symbols. Time is
  /// linear in the ids, and the working memory in `window`.
  bool apply(std::vector<TokenId>& ids, size_t first, size_t window) const;

 private:
  struct Merge {
    uint32_t rank;
    TokenId result;
  };
  struct Symbol;

  const Merge* find(TokenId left, TokenId right) const;
  /// A list in which each token lies where its first symbol did. It lasts until the next call.
  std::span<const Symbol> merged(std::span<const TokenId> ids) const;

  FlatMap<Merge> table_;
  // Most pairs do not merge, and these bits say so without a miss of the processor's cache.
  static constexpr int kFilterBits = 20;
  std::vector<bool> may_merge_ = std::vector<bool>(1 << kFilterBits);
  uint32_t count_ = 0;
};

}  // namespace ingot::text
