#include "text/characters.h"

#include <utf8proc.h>

#include "base/unicode.h"
#include "text/regex.h"

namespace ingot::text {
namespace {

bool has_category(char32_t character, utf8proc_category_t first, utf8proc_category_t last) {
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(character));
  return category >= first && category <= last;
}

bool is_word(char32_t character) {
  static const Regex word(R"([\w\p{Join_Control}])", "word characters");
  return word.find(utf8(character)).has_value();
}

}  // namespace

char32_t last_character(std::string_view text) {
  return first_character(text.substr(character_start(text, text.size() - 1)));
}

std::string utf8(char32_t character) {
  std::string text;
  append_utf8(character, text);
  return text;
}

bool is_space(char32_t character) {
  return (character >= '\t' && character <= '\r') || character == 0x85 ||
         has_category(character, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_mark(char32_t character) {
  return has_category(character, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME);
}

bool is_letter_or_number(char32_t character) {
  return has_category(character, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO) ||
         has_category(character, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

size_t leading_space(std::string_view text) {
  size_t end = 0;
  while (end < text.size() && is_space(first_character(text.substr(end)))) {
    end += character_size(text[end]);
  }
  return end;
}

size_t trailing_space(std::string_view text) {
  size_t begin = text.size();
  while (begin > 0 && is_space(last_character(text.substr(0, begin)))) {
    begin = character_start(text, begin - 1);
  }
  return text.size() - begin;
}

bool starts_with_word(std::string_view text) {
  return !text.empty() && is_word(first_character(text));
}

bool ends_with_word(std::string_view text) {
  return !text.empty() && is_word(last_character(text));
}

}  // namespace ingot::text
