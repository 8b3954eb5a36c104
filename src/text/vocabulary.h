#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/flat_map.h"
#include "text/tokenizer.h"

namespace ingot::text {

class Node;

/// A token that is cut out of the text before the model sees it.
struct AddedToken {
  TokenId id;
  std::string content;
  bool single_word;  // only with no word character on either side
  bool lstrip;       // takes the white space before it along
  bool rstrip;       // and that after it
  bool normalized;   // is looked for in the normalized text
  bool special;
};

/// The tokens of a tokenizer.json as it spells them.
class Vocabulary {
 public:
  explicit Vocabulary(const Node& root);

  /// One more than the largest id.
  int64_t size() const { return std::ssize(spellings_); }
  /// "" for an id with no token.
  std::string_view spelling(TokenId id) const {
    return id >= 0 && id < size() ? spellings_[id] : std::string_view();
  }
  std::optional<TokenId> find(std::string_view spelling) const;
  /// The same, leaving out tokens that are only added.
  std::optional<TokenId> find_in_model(std::string_view spelling) const;
  /// The token of the model that `name` spells; any other name is malformed.
  TokenId named_by(const Node& name) const;

  const std::vector<AddedToken>& added() const { return added_; }
  bool is_added(TokenId id) const { return added_ids_.find(static_cast<uint32_t>(id)) != nullptr; }

 private:
  struct Entry {
    std::string spelling;
    TokenId id;
    bool in_model;
  };

  void read_model(const Node& vocab);
  void read_added(const Node& item, TokenId& next_id);
  void assign(std::string_view spelling, TokenId id, bool in_model);
  /// The key of this spelling in `index_`: its hash, or the next one that no other spelling has.
  uint64_t key_of(std::string_view spelling) const;
  const Entry* entry_of(std::string_view spelling) const;

  std::vector<std::string> spellings_;  // by id
  std::vector<Entry> entries_;          // by spelling, of which two may share an id
  FlatMap<uint32_t> index_;
  std::vector<AddedToken> added_;
  FlatMap<bool> added_ids_;
};

}  // namespace ingot::text
