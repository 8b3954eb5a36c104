#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "text/vocabulary.h"

namespace ingot::text {

/// Finds added tokens in text: the leftmost first, and of those the longest.
class AddedTokens {
 public:
  /// `pattern` is the token's content, normalized if the text will be.
  void add(std::string_view pattern, const AddedToken& token);

  /// Goes through valid UTF-8 in order, appending each token's id to `ids` and passing each
  /// stretch between tokens to `encode_plain`.
  void split(std::string_view text, std::vector<TokenId>& ids,
             const std::function<void(std::string_view)>& encode_plain) const;

 private:
  struct Rule {
    TokenId id;
    size_t length;
    bool single_word;
    bool lstrip;
    bool rstrip;
  };
  struct TrieNode {
    std::map<char, size_t> children;
    std::optional<Rule> rule;
  };

  const Rule* longest_at_start(std::string_view text) const;

  std::vector<TrieNode> trie_{1};
  std::array<bool, 256> opens_token_{};
};

}  // namespace ingot::text
