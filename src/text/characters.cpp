#include "text/characters.h"

#include "base/unicode.h"
#include "text/regex.h"

namespace ingot::text {
namespace {

std::string_view last_character(std::string_view text) {
  return text.empty() ? text : text.substr(character_start(text, text.size() - 1));
}

}  // namespace

size_t leading_space(std::string_view text) {
  static const Regex spaces(R"(\A\s+)", "white space");
  const auto match = spaces.find(text);
  return match ? match->end : 0;
}

size_t trailing_space(std::string_view text) {
  auto rest = text;
  while (const size_t length = leading_space(last_character(rest))) rest.remove_suffix(length);
  return text.size() - rest.size();
}

bool starts_with_word(std::string_view text) {
  static const Regex word(R"(\A[\w\p{Join_Control}])", "word characters");
  return word.find(text).has_value();
}

bool ends_with_word(std::string_view text) { return starts_with_word(last_character(text)); }

}  // namespace ingot::text
