#include "tasks/numbers.h"

#include <algorithm>

#include "text/regex.h"

namespace ingot::tasks {
namespace {

constexpr std::string_view kMark = "####";

/// A hyphen after a word or a number is no sign. Commas stand only before three digits.
constexpr std::string_view kNumberPattern =
    R"((?:(?<![0-9A-Za-z)])-)?\$?(?:[0-9]+(?:,[0-9]{3}(?![0-9]))*(?:\.[0-9]+)?|(?<![0-9A-Za-z.])\.[0-9]+))";

const text::Regex& number_regex() {
  static const text::Regex regex(kNumberPattern, "ingot");
  return regex;
}

std::string one_spelling(std::string_view text, text::Regex::Match match) {
  std::string digits(text.substr(match.begin, match.end - match.begin));
  const bool negative = digits.starts_with('-');
  std::erase_if(digits, [](char c) { return c == '-' || c == '$' || c == ','; });
  if (digits.find('.') != std::string::npos) {
    digits.erase(digits.find_last_not_of('0') + 1);
    if (digits.ends_with('.')) digits.pop_back();
  }
  digits.erase(0, digits.find_first_not_of('0'));
  if (digits.empty()) return "0";
  return (negative ? "-" : "") + std::string(digits.starts_with('.') ? "0" : "") + digits;
}

}  // namespace

std::optional<std::string> marked_number(std::string_view text) {
  // Chat models also use the mark for headings.
  for (size_t at = text.find(kMark); at != std::string_view::npos; at = text.find(kMark, at + 1)) {
    auto rest = text.substr(at + kMark.size());
    rest.remove_prefix(text::leading_space(rest));
    if (const auto match = number_regex().find(rest); match && match->begin == 0)
      return one_spelling(rest, *match);
  }
  return std::nullopt;
}

std::optional<std::string> last_number(std::string_view text) {
  std::optional<std::string> last;
  number_regex().for_each_match(text, [&](auto match) { last = one_spelling(text, match); });
  return last;
}

std::string_view stated_result(std::string_view text) {
  const size_t at = text.rfind(kMark);
  if (at == std::string_view::npos) return text;
  text.remove_prefix(at + kMark.size());
  text.remove_prefix(text::leading_space(text));
  return text.substr(0, text.find('\n'));
}

std::optional<std::string> sole_number(std::string_view text) {
  text.remove_prefix(text::leading_space(text));
  text.remove_suffix(text::trailing_space(text));
  const auto match = number_regex().find(text);
  if (!match || match->begin > 0 || match->end < text.size()) return std::nullopt;
  return one_spelling(text, *match);
}

}  // namespace ingot::tasks
