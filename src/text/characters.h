#pragma once

#include <cstddef>
#include <string_view>

// Classes of characters as the tokenizers library has them. All text must be valid UTF-8.
namespace ingot::text {

/// The bytes of white space at either end.
size_t leading_space(std::string_view text);
size_t trailing_space(std::string_view text);

/// Whether the character at that end is a letter, a digit, a mark or an underscore.
bool starts_with_word(std::string_view text);
bool ends_with_word(std::string_view text);

}  // namespace ingot::text
