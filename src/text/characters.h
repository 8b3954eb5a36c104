#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/unicode.h"

// Characters, and their classes as the tokenizers library has them. All text must be valid UTF-8.
namespace ingot::text {

/// How SentencePiece spells a space.
inline constexpr std::string_view kMetaspace = "▁";

/// The bytes of the character that `lead` opens.
inline size_t character_size(char lead) {
  return std::max(1, std::countl_one(static_cast<uint8_t>(lead)));
}

/// `text` is not empty.
inline char32_t first_character(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead;
  const size_t size = character_size(text[0]);
  char32_t character = lead & (0x7F >> size);
  for (size_t index = 1; index < size; ++index) character = character << 6 | (text[index] & 0x3F);
  return character;
}

char32_t last_character(std::string_view text);

/// Calls `visit(character, its bytes)`.
template <class Visit>
void for_each_character(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    const size_t size = character_size(text[0]);
    visit(first_character(text), text.substr(0, size));
    text.remove_prefix(size);
  }
}

std::string utf8(char32_t character);

bool is_space(char32_t character);
bool is_mark(char32_t character);
bool is_letter_or_number(char32_t character);

/// The bytes of white space at either end.
size_t leading_space(std::string_view text);
size_t trailing_space(std::string_view text);

/// Whether the character at that end is a letter, a digit, a mark or an underscore.
bool starts_with_word(std::string_view text);
bool ends_with_word(std::string_view text);

}  // namespace ingot::text
