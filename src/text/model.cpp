#include "text/model.h"

#include <algorithm>

#include "text/byte_alphabet.h"
#include "text/node.h"

namespace ingot::text {
namespace {

constexpr std::pair<std::string_view, decltype(&make_bpe)> kModels[] = {
    {"BPE", make_bpe},
    {"Unigram", make_unigram},
    {"WordLevel", make_word_level},
    {"WordPiece", make_word_piece},
};

}  // namespace

std::unique_ptr<const Model> make_model(const Node& node, const Vocabulary& vocabulary) {
  if (const auto type = node.find("type")) return type->choose(kModels)(node, vocabulary);
  // Old files do not state the type.
  if (node.find("merges")) return make_bpe(node, vocabulary);
  if (node.at("vocab").is_list()) return make_unigram(node, vocabulary);
  if (node.find("max_input_chars_per_word")) return make_word_piece(node, vocabulary);
  return make_word_level(node, vocabulary);
}

ByteFallback::ByteFallback(const Node& model, const Vocabulary& vocabulary) {
  ids_.fill(-1);
  if (!model.flag("byte_fallback", false)) return;
  for (size_t byte = 0; byte < ids_.size(); ++byte) {
    ids_[byte] = vocabulary.find_in_model(fallback_spelling(static_cast<char>(byte))).value_or(-1);
  }
  is_complete_ = std::ranges::count(ids_, -1) == 0;
}

bool ByteFallback::covers(std::string_view bytes) const {
  return std::ranges::all_of(bytes, [this](uint8_t byte) { return ids_[byte] >= 0; });
}

bool ByteFallback::append(std::string_view bytes, std::vector<TokenId>& ids) const {
  if (!covers(bytes)) return false;
  for (const uint8_t byte : bytes) ids.push_back(ids_[byte]);
  return true;
}

}  // namespace ingot::text
