#include "text/jinja/strings.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstring>

#include "base/unicode.h"
#include "text/jinja/limits.h"

namespace ingot::text::jinja {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

utf8proc_category_t category(char32_t code) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(code));
}

bool is_stripped(std::string_view character, Characters characters) {
  spend(1);
  return characters ? search(*characters, character) != kNowhere : is_space(code_point(character));
}

bool ends_line(char32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1c && code <= 0x1e) || code == 0x85 ||
         code == 0x2028 || code == 0x2029;
}

/// The offset of the first character that `matches`, or the size.
size_t find_character(std::string_view text, bool (*matches)(char32_t)) {
  size_t at = 0;
  while (at < text.size()) {
    const auto character = first_character(text.substr(at));
    if (matches(code_point(character))) break;
    at += character.size();
  }
  spend(1 + at / 4);
  return at;
}

std::string reversed(std::string_view text) {
  spend_bytes(text.size());
  return {text.rbegin(), text.rend()};
}

/// Calls `convert` with each character in turn, for what takes its place.
template <class Convert>
std::string map_characters(std::string_view text, Convert convert) {
  spend(1 + text.size() / 2);
  std::string result;
  while (!text.empty()) {
    const auto character = first_character(text);
    append_utf8(convert(static_cast<utf8proc_int32_t>(code_point(character))), result);
    text.remove_prefix(character.size());
  }
  return result;
}

}  // namespace

std::string_view first_character(std::string_view text) {
  size_t size = 1;
  while (size < text.size() && is_continuation(text[size])) ++size;
  return text.substr(0, size);
}

std::string_view last_character(std::string_view text) {
  return text.substr(character_start(text, text.size() - 1));
}

char32_t code_point(std::string_view character) {
  utf8proc_int32_t code = 0;
  utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(character.data()),
                   std::ssize(character), &code);
  return code < 0 ? U'\ufffd' : static_cast<char32_t>(code);
}

size_t count_characters(std::string_view text) {
  spend_bytes(text.size());
  return text.size() - std::ranges::count_if(text, is_continuation);
}

bool is_space(char32_t code) {
  if (code < 0x80) return code == ' ' || code == '\t' || code == 0x1f || ends_line(code);
  return ends_line(code) || category(code) == UTF8PROC_CATEGORY_ZS;
}

bool is_printable(char32_t code) {
  // Separators and control, format, private and unassigned characters are not.
  const auto kind = category(code);
  return code == ' ' || (kind != UTF8PROC_CATEGORY_CN && kind < UTF8PROC_CATEGORY_ZS);
}

bool is_letter(char32_t code) {
  return category(code) >= UTF8PROC_CATEGORY_LU && category(code) <= UTF8PROC_CATEGORY_LO;
}

bool is_digit(char32_t code) { return category(code) == UTF8PROC_CATEGORY_ND; }

size_t search(std::string_view text, std::string_view part, size_t from) {
  if (from + part.size() > text.size()) return kNowhere;
  if (part.empty()) return from;
  const auto* found = static_cast<const char*>(
      ::memmem(text.data() + from, text.size() - from, part.data(), part.size()));
  const size_t at = found ? static_cast<size_t>(found - text.data()) : kNowhere;
  spend_bytes(std::min(at, text.size()) - from + part.size());
  return at;
}

size_t search_backwards(std::string_view text, std::string_view part) {
  const size_t at = search(reversed(text), reversed(part));
  return at == kNowhere ? kNowhere : text.size() - at - part.size();
}

std::string_view lstrip(std::string_view text, Characters characters) {
  while (!text.empty() && is_stripped(first_character(text), characters)) {
    text.remove_prefix(first_character(text).size());
  }
  return text;
}

std::string_view rstrip(std::string_view text, Characters characters) {
  while (!text.empty() && is_stripped(last_character(text), characters)) {
    text.remove_suffix(last_character(text).size());
  }
  return text;
}

std::string_view strip(std::string_view text, Characters characters) {
  return rstrip(lstrip(text, characters), characters);
}

std::vector<std::string_view> split(std::string_view text, Characters separator, int64_t limit) {
  if (separator == "") throw Error("cannot split at an empty separator");
  std::vector<std::string_view> parts;
  if (!separator) text = lstrip(text);
  while (std::ssize(parts) != limit) {
    const size_t at = separator ? search(text, *separator) : find_character(text, is_space);
    if (at >= text.size()) break;
    spend(kStepsPerItem);
    parts.push_back(text.substr(0, at));
    text = separator ? text.substr(at + separator->size()) : lstrip(text.substr(at));
  }
  if (separator || !text.empty()) parts.push_back(text);
  return parts;
}

std::vector<std::string_view> rsplit(std::string_view text, Characters separator, int64_t limit) {
  const auto mirror = [](std::string_view forwards) {
    spend(forwards.size() / 4);
    std::string backwards;
    for (; !forwards.empty(); forwards.remove_suffix(last_character(forwards).size())) {
      backwards += last_character(forwards);
    }
    return backwards;
  };
  const std::string mirrored = mirror(text);
  const std::string mirrored_separator = mirror(separator.value_or(""));
  auto parts = split(mirrored, separator ? Characters(mirrored_separator) : std::nullopt, limit);
  for (auto& part : parts) {
    part = text.substr(text.size() - (part.data() - mirrored.data()) - part.size(), part.size());
  }
  std::ranges::reverse(parts);
  return parts;
}

std::vector<std::string_view> split_lines(std::string_view text, bool keep_ends) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const size_t end = find_character(text, ends_line);
    const auto rest = text.substr(end);
    const size_t next = end + (rest.starts_with("\r\n") ? 2 : first_character(rest).size());
    spend(kStepsPerItem);
    lines.push_back(text.substr(0, keep_ends ? next : end));
    text.remove_prefix(next);
  }
  return lines;
}

std::string replace(std::string_view text, std::string_view from, std::string_view to,
                    int64_t limit) {
  std::string result;
  size_t next = 0;  // an empty `from` matches once between characters
  for (int64_t count = 0; count != limit; ++count) {
    const size_t at = search(text, from, next);
    if (at == kNowhere) break;
    append(result, text.substr(0, at));
    append(result, to);
    text.remove_prefix(at + from.size());
    if (from.empty()) next = std::max<size_t>(1, first_character(text).size());
  }
  append(result, text);
  return result;
}

std::string upper(std::string_view text) {
  return map_characters(replace(text, "ß", "SS", -1), utf8proc_toupper);
}

std::string lower(std::string_view text) { return map_characters(text, utf8proc_tolower); }

std::string capitalize(std::string_view text, bool (*ends_word)(char32_t)) {
  return map_characters(text, [ends_word, starts_word = true](utf8proc_int32_t code) mutable {
    const auto converted = starts_word ? utf8proc_totitle(code) : utf8proc_tolower(code);
    starts_word = ends_word && ends_word(static_cast<char32_t>(code));
    return converted;
  });
}

std::string escape_html(std::string_view text) {
  constexpr std::pair<std::string_view, std::string_view> kEntities[] = {
      {"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&#34;"}, {"'", "&#39;"}};
  std::string result(text);
  for (const auto& [character, entity] : kEntities) result = replace(result, character, entity, -1);
  return result;
}

}  // namespace ingot::text::jinja
