#include "text/seam.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "base/unicode.h"
#include "text/characters.h"
#include "text/tokenizer.h"

namespace ingot::text {
namespace {

constexpr size_t kContext = Tokenizer::kCutContext;

/// The whole characters around `cut`; none on a side that is not UTF-8.
Seam seam_at(std::string_view text, size_t cut) {
  auto left = text.substr(cut - kContext, kContext);
  while (!left.empty() && is_continuation(left[0])) left.remove_prefix(1);
  if (valid_utf8_prefix(left) < left.size()) left = {};
  const auto right = text.substr(cut, kContext);
  return {std::string(left), std::string(right.substr(0, valid_utf8_prefix(right)))};
}

/// The characters on either side, if a word ends there. Bytes that are not UTF-8 give any answer.
std::optional<std::pair<char32_t, char32_t>> end_of_word(std::string_view text, size_t cut) {
  constexpr size_t kLongest = 4;
  const auto is_wordlike = [](char32_t each) { return is_letter_or_number(each) || is_mark(each); };
  if (is_continuation(text[cut])) return std::nullopt;
  const char32_t after = first_character(text.substr(cut));
  if (is_wordlike(after)) return std::nullopt;
  size_t begin = cut - 1;
  while (cut - begin < kLongest && is_continuation(text[begin])) --begin;
  const char32_t before = first_character(text.substr(begin));
  if (!is_wordlike(before) && (!is_space(after) || is_space(before))) return std::nullopt;
  return std::pair(before, after);
}

}  // namespace

size_t find_cut(std::string_view text, size_t from, const std::function<bool(const Seam&)>& holds) {
  const auto holds_at = [&](std::string_view where, size_t cut) {
    const Seam seam = seam_at(where, cut);
    return seam.is_known() && holds(seam);
  };
  // Two characters that fail amid plain letters are passed over, so a text with no cut is quick.
  const std::string letters(kContext, 'a');
  std::map<std::pair<char32_t, char32_t>, bool> promising;
  const size_t last = text.size() - std::min(text.size(), kContext);
  for (size_t cut = std::max(from, kContext); cut <= last; ++cut) {
    const auto pair = end_of_word(text, cut);
    if (!pair) continue;
    const auto [verdict, is_new] = promising.try_emplace(*pair);
    if (is_new) {
      const std::string head = letters + utf8(pair->first);
      verdict->second =
          holds_at(std::string(head).append(utf8(pair->second)).append(letters), head.size());
    }
    if (verdict->second && holds_at(text, cut)) return cut;
  }
  return std::string_view::npos;
}

}  // namespace ingot::text
