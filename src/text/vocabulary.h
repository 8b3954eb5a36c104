#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "text/tokenizer.h"

namespace ingot::text {

class Node;

/// A token that is cut out of the text before the model sees it.
struct AddedToken {
  TokenId id;
  std::string_view content;
  bool single_word;  // only with no word character on either side
  bool lstrip;       // takes the white space before it along
  bool rstrip;       // and that after it
  bool normalized;   // is looked for in the normalized text
  bool special;
};

/// The tokens of a tokenizer.json as it spells them. It lives no longer than the parser.
class Vocabulary {
 public:
  explicit Vocabulary(const Node& root);

  /// One more than the largest id.
  int64_t size() const { return std::ssize(spellings_); }
  /// "" for an id with no token.
  std::string_view spelling(TokenId id) const { return spellings_[id]; }
  std::optional<TokenId> find(std::string_view spelling) const;
  /// The same, leaving out tokens that are only added.
  std::optional<TokenId> find_in_model(std::string_view spelling) const;

  const std::unordered_map<std::string_view, TokenId>& model_tokens() const { return in_model_; }
  const std::vector<AddedToken>& added() const { return added_; }

 private:
  void assign(std::string_view spelling, TokenId id);

  std::vector<std::string_view> spellings_;
  std::unordered_map<std::string_view, TokenId> in_model_;
  std::unordered_map<std::string_view, TokenId> only_added_;
  std::vector<AddedToken> added_;
};

}  // namespace ingot::text
