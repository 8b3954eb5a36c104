#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "text/seam.h"
#include "text/trie.h"
#include "text/vocabulary.h"

namespace ingot::text {

/// Finds added tokens in text: the leftmost first, and of those the longest.
class AddedTokens {
 public:
  /// Takes a token's own bytes, or with no id a stretch between tokens, which is not empty.
  using Visit = std::function<void(Extent, std::optional<TokenId>)>;

  /// `pattern` is the token's content, normalized if the text will be. `token` outlives this.
  void add(std::string_view pattern, const AddedToken& token);

  /// Goes through valid UTF-8 in order.
  void split(std::string_view text, const Visit& visit) const;

  /// Narrows a seam to the text that no token can touch.
  Seam carry(const Seam& seam) const;

 private:
  struct Match {
    Extent extent;
    const AddedToken* token = nullptr;
  };

  /// The first that begins at `from` or later.
  std::optional<Match> find(std::string_view text, size_t from) const;

  Trie patterns_;  // to indices of `tokens_`
  std::vector<const AddedToken*> tokens_;
  std::array<bool, 256> opens_token_{};
  size_t longest_ = 0;
};

}  // namespace ingot::text
