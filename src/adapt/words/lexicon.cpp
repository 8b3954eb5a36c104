#include "adapt/words/lexicon.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "adapt/words/letters.h"
#include "base/unicode.h"
#include "text/byte_alphabet.h"
#include "text/characters.h"
#include "text/pipeline.h"

namespace ingot::adapt {
namespace {

bool is_word_piece(const text::Tokenizer& tokenizer) {
  for (TokenId id = 0; id < tokenizer.size(); ++id) {
    const auto spelling = tokenizer.spelling_of(id);
    if (spelling.size() > 2 && spelling.starts_with("##") &&
        tokenizer.bytes_of(id) == spelling.substr(2)) {
      return true;
    }
  }
  return false;
}

/// Gemma lists its runs of spaces, spelled with "▁", among the added tokens.
bool is_run_of_spaces(const text::Tokenizer& tokenizer, TokenId id) {
  const auto bytes = tokenizer.bytes_of(id);
  return tokenizer.spelling_of(id).starts_with(text::kMetaspace) && !bytes.empty() &&
         bytes.find_first_not_of(' ') == bytes.npos;
}

}  // namespace

std::string_view Token::word() const { return has_text ? without_outer_space(bytes) : ""; }

std::optional<std::string> Token::folded() const {
  if (!has_text || is_byte) return std::nullopt;
  std::string text = bytes;
  std::erase(text, ' ');
  return in_lower_case(text);
}

Lexicon::Lexicon(const text::Tokenizer& tokenizer, int64_t ids)
    : size(std::min(ids, tokenizer.size())) {
  auto named = tokenizer.named_tokens();
  roles = {tokenizer.eos(), tokenizer.bos(), tokenizer.id_of(named["unk_token"]),
           tokenizer.id_of(named["pad_token"])};
  std::unordered_set<TokenId> special;
  for (auto& role : roles) {
    if (role >= size || (role && tokenizer.spelling_of(*role).empty())) role.reset();
    if (role) special.insert(*role);
  }
  for (const auto& added : dynamic_cast<const text::Pipeline&>(tokenizer).vocabulary().added()) {
    if (added.special) special.insert(added.id);
  }

  const bool word_piece = is_word_piece(tokenizer);
  for (TokenId id = 0; id < size; ++id) {
    Token token{.id = id,
                .spelling = std::string(tokenizer.spelling_of(id)),
                .bytes = std::string(tokenizer.bytes_of(id)),
                .is_special = special.contains(id)};
    if (token.spelling.empty()) continue;
    if (const auto byte = text::fallback_byte(token.spelling); byte && !token.is_special) {
      token.bytes = *byte;
      token.is_byte = true;
    } else if (token.is_special || tokenizer.is_added(id)) {
      if (!is_run_of_spaces(tokenizer, id)) token.bytes = token.spelling;
    } else if (word_piece && !token.spelling.starts_with("##")) {
      token.bytes = " " + token.spelling;  // which its decoder may take away again, as before "."
    }
    token.has_text = valid_utf8_prefix(token.bytes) == token.bytes.size();
    tokens.push_back(std::move(token));
  }
}

Matches exact_matches(const Lexicon& source, const Lexicon& target) {
  std::unordered_map<std::string_view, std::vector<const Token*>> by_bytes;
  for (const auto& token : source.tokens) by_bytes[token.bytes].push_back(&token);
  Matches matches(target.size);
  for (const auto& token : target.tokens) {
    const auto found = by_bytes.find(token.bytes);
    if (found == by_bytes.end()) continue;
    for (const Token* candidate : found->second) {
      if (candidate->is_special != token.is_special) continue;
      const bool is_alike = candidate->is_byte == token.is_byte;
      if (is_alike || !matches[token.id]) matches[token.id] = candidate->id;
      if (is_alike) break;
    }
  }
  return matches;
}

Matches fuzzy_matches(const Lexicon& source, const Lexicon& target) {
  std::unordered_map<std::string, const Token*> by_form;
  for (const auto& token : source.tokens) {
    const auto form = token.folded();
    if (!form) continue;
    const Token*& best = by_form[*form];
    if (best == nullptr || (best->bytes != *form && token.bytes == *form)) best = &token;
  }
  Matches matches(target.size);
  for (const auto& token : target.tokens) {
    const auto form = token.folded();
    const auto found = form ? by_form.find(*form) : by_form.end();
    if (found != by_form.end()) matches[token.id] = found->second->id;
  }
  return matches;
}

}  // namespace ingot::adapt
