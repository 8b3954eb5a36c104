#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "text/model.h"
#include "text/piece.h"

namespace ingot::text {

/// Runs the model on the words of a pre-tokenizer, and remembers recent ones per thread.
class WordEncoder {
 public:
  /// With `spells`, words are plain bytes, and the model takes them in the byte alphabet.
  WordEncoder(const Node& model, const Vocabulary& vocabulary, bool spells);

  /// `word` is not empty. It is valid UTF-8, unless it is to be spelled.
  void encode(std::string_view word, std::vector<TokenId>& ids) const;

  /// Appends where the ids of a word came from. The word has origins.
  void trace(Piece word, std::span<const TokenId> ids, std::vector<Extent>& extents) const;

  /// As `Model::separates`.
  bool separates(char32_t left, char32_t right) const;

 private:
  void encode_cached(std::string_view word, std::vector<TokenId>& ids) const;
  void encode_afresh(std::string_view word, std::vector<TokenId>& ids) const;
  /// The bytes of a word that a token stands for, where `rest` is what remains of the word.
  std::string surface(TokenId id, std::string_view rest, bool first, bool last) const;

  const Vocabulary& vocabulary_;
  std::unique_ptr<const Model> model_;
  Model::Marks marks_;
  bool spells_;
  uint32_t serial_;  // marks its entries in the cache
};

}  // namespace ingot::text
