// The models that look words, or their longest parts, up in the vocabulary.

#include <algorithm>

#include "text/characters.h"
#include "text/model.h"
#include "text/node.h"

namespace ingot::text {
namespace {

class WordLevel final : public Model {
 public:
  WordLevel(const Node& node, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary), unknown_(vocabulary.named_by(node.at("unk_token"))) {}

  void encode(std::string_view word, std::vector<TokenId>& ids) const override {
    ids.push_back(vocabulary_.find_in_model(word).value_or(unknown_));
  }

  Marks marks() const override { return {.unknown = unknown_}; }

 private:
  const Vocabulary& vocabulary_;
  TokenId unknown_;
};

class WordPiece final : public Model {
 public:
  WordPiece(const Node& node, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        unknown_(vocabulary.named_by(node.at("unk_token"))),
        prefix_(node.optional_insert("continuing_subword_prefix")),
        longest_word_(node.at("max_input_chars_per_word").count()) {
    for (TokenId id = 0; id < vocabulary.size(); ++id) {
      longest_token_ = std::max(longest_token_, vocabulary.spelling(id).size());
    }
  }

  void encode(std::string_view word, std::vector<TokenId>& ids) const override {
    const size_t characters = word.size() - std::ranges::count_if(word, is_continuation);
    if (characters > longest_word_) return ids.push_back(unknown_);
    const size_t first = ids.size();
    while (!word.empty()) {
      const size_t size = append_longest(ids.size() > first ? prefix_ : "", word, ids);
      if (size == 0) {
        ids.resize(first);
        return ids.push_back(unknown_);
      }
      word.remove_prefix(size);
    }
  }

  Marks marks() const override { return {.prefix = prefix_, .unknown = unknown_}; }

 private:
  /// Returns how many bytes of `rest` the token stands for; 0 if there is none.
  size_t append_longest(const std::string& prefix, std::string_view rest,
                        std::vector<TokenId>& ids) const {
    auto spelling = std::string(prefix).append(rest.substr(0, longest_token_));
    for (; spelling.size() > prefix.size(); spelling.pop_back()) {
      if (const auto id = vocabulary_.find_in_model(spelling)) {
        ids.push_back(*id);
        break;
      }
    }
    return spelling.size() - prefix.size();
  }

  const Vocabulary& vocabulary_;
  TokenId unknown_;
  std::string prefix_;
  size_t longest_word_;       // in characters
  size_t longest_token_ = 0;  // in bytes
};

}  // namespace

std::unique_ptr<const Model> make_word_level(const Node& node, const Vocabulary& vocabulary) {
  return std::make_unique<WordLevel>(node, vocabulary);
}

std::unique_ptr<const Model> make_word_piece(const Node& node, const Vocabulary& vocabulary) {
  return std::make_unique<WordPiece>(node, vocabulary);
}

}  // namespace ingot::text
