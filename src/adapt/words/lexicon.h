#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer.h"

namespace ingot::adapt {

using text::TokenId;

/// A token in terms that do not depend on its tokenizer's family.
struct Token {
  TokenId id = 0;
  std::string spelling;
  std::string bytes;      // what it stands for
  bool has_text = false;  // the bytes are UTF-8
  bool is_byte = false;   // spelled like <0x0A>
  bool is_special = false;

  /// Its text without outer white space; "" if it has none.
  std::string_view word() const;
  /// Its text without spaces, in lower case.
  std::optional<std::string> folded() const;
};

struct Lexicon {
  /// Takes the tokens whose ids are below `ids`.
  Lexicon(const text::Tokenizer& tokenizer, int64_t ids);

  int64_t size = 0;
  std::vector<Token> tokens;                    // by rising id; an id may have none
  std::array<std::optional<TokenId>, 4> roles;  // eos, bos, unk and pad
};

/// For each id of a target, the id of a source token.
using Matches = std::vector<std::optional<TokenId>>;

/// Tokens of equal bytes. Special ones match only each other.
Matches exact_matches(const Lexicon& source, const Lexicon& target);

/// Tokens of equal folded form.
Matches fuzzy_matches(const Lexicon& source, const Lexicon& target);

}  // namespace ingot::adapt
