#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/piece.h"

namespace ingot::text {

class Node;

/// SentencePiece's compiled table of replacements, applied as the tokenizers library applies it.
class Charsmap {
 public:
  /// `node` holds it in Base64.
  explicit Charsmap(const Node& node);

  void rewrite(Rewrite& text) const;
  /// Whether a grapheme ends between the two, whatever came before.
  static bool separates(char32_t left, char32_t right);

 private:
  /// The replacement of the shortest key that opens `text`.
  std::optional<std::string_view> find(std::string_view text) const;
  void rewrite_grapheme(std::string_view grapheme, Rewrite& text) const;

  std::vector<uint32_t> units_;  // a double-array trie in the layout of darts-clone
  std::string replacements_;     // each ends in a zero byte
};

}  // namespace ingot::text
