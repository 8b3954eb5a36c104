#pragma once

#include <optional>
#include <string>
#include <string_view>

// A byte-level vocabulary spells each byte as one printable character: a space is "Ġ".
namespace ingot::text {

std::string spell_bytes(std::string_view bytes);

/// The inverse; nothing if `spelling`, which is valid UTF-8, has a character outside the alphabet.
std::optional<std::string> spelled_bytes(std::string_view spelling);

}  // namespace ingot::text
