#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/vocabulary.h"

namespace ingot::text {

/// Turns one word into tokens. It lives no longer than its vocabulary, and is safe to share
/// between threads. A new kind is a class and a line in the table of model.cpp.
class Model {
 public:
  /// What spellings hold besides the text that they stand for.
  struct Marks {
    std::string prefix;              // on all but the first token of a word
    std::string suffix;              // on its last token
    std::optional<TokenId> unknown;  // stands for any text
  };

  virtual ~Model() = default;

  /// Appends the ids of a word, which is valid UTF-8 and not empty.
  virtual void encode(std::string_view word, std::vector<TokenId>& ids) const = 0;

  /// Whether a word that is cut between these characters has the tokens of its two parts.
  virtual bool separates(char32_t /*left*/, char32_t /*right*/) const { return false; }

  virtual Marks marks() const = 0;
};

std::unique_ptr<const Model> make_model(const Node& node, const Vocabulary& vocabulary);

std::unique_ptr<const Model> make_bpe(const Node& node, const Vocabulary& vocabulary);
std::unique_ptr<const Model> make_unigram(const Node& node, const Vocabulary& vocabulary);
std::unique_ptr<const Model> make_word_piece(const Node& node, const Vocabulary& vocabulary);
std::unique_ptr<const Model> make_word_level(const Node& node, const Vocabulary& vocabulary);

/// The tokens "<0x00>" to "<0xFF>", as far as a model with `byte_fallback` has them.
class ByteFallback {
 public:
  ByteFallback(const Node& model, const Vocabulary& vocabulary);

  bool is_complete() const { return is_complete_; }
  bool covers(std::string_view bytes) const;
  /// Appends an id per byte if it covers them all, and says whether it did.
  bool append(std::string_view bytes, std::vector<TokenId>& ids) const;

 private:
  std::array<TokenId, 256> ids_{};  // negative where there is none
  bool is_complete_ = false;
};

}  // namespace ingot::text
