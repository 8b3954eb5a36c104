#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "text/piece.h"

// A byte-level vocabulary spells each byte as one printable character: a space is "Ġ".
namespace ingot::text {

/// The character that stands for a byte.
std::string_view spell_byte(char byte);
std::string spell_bytes(std::string_view bytes);

/// The inverse; nothing if `spelling`, which is valid UTF-8, has a character outside the alphabet.
std::optional<std::string> spelled_bytes(std::string_view spelling);

/// Spells all that is left of a piece.
void spell_rest(Rewrite& text);

/// Other vocabularies fall back on tokens such as "<0x0A>" for a character that they lack.
std::string fallback_spelling(char byte);
std::optional<char> fallback_byte(std::string_view spelling);

}  // namespace ingot::text
