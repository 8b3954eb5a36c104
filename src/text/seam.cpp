#include "text/seam.h"

#include <algorithm>

#include "base/unicode.h"
#include "text/characters.h"
#include "text/tokenizer.h"

namespace ingot::text {
namespace {

/// The whole characters within `reach` bytes of `cut`; none on a side that is not UTF-8.
Seam seam_at(std::string_view text, size_t cut, size_t reach) {
  auto left = text.substr(cut - reach, reach);
  while (!left.empty() && is_continuation(left[0])) left.remove_prefix(1);
  if (valid_utf8_prefix(left) < left.size()) left = {};
  const auto right = text.substr(cut, reach);
  return {std::string(left), std::string(right.substr(0, valid_utf8_prefix(right)))};
}

/// Bytes that are not UTF-8 give any answer, and `seam_at` then refuses them.
bool ends_word(std::string_view text, size_t cut) {
  constexpr size_t kLongest = 4;
  if (is_continuation(text[cut]) || character_size(text[cut]) > kLongest) return false;
  const char32_t after = first_character(text.substr(cut));
  if (is_letter_or_number(after) || is_mark(after)) return false;
  size_t begin = cut - 1;
  while (cut - begin < kLongest && is_continuation(text[begin])) --begin;
  const char32_t before = first_character(text.substr(begin));
  return is_letter_or_number(before) || is_mark(before) || (is_space(after) && !is_space(before));
}

}  // namespace

size_t find_cut(std::string_view text, size_t from, const SeamTest& is_likely,
                const SeamTest& is_sure) {
  constexpr size_t kGlance = 32;
  constexpr size_t kContext = Tokenizer::kCutContext;
  const auto passes = [&](size_t cut, size_t reach, const SeamTest& test) {
    const Seam seam = seam_at(text, cut, reach);
    return seam.is_known() && test(seam);
  };
  const size_t last = text.size() - std::min(text.size(), kContext);
  for (size_t cut = std::max(from, kContext); cut <= last; ++cut) {
    if (ends_word(text, cut) && passes(cut, kGlance, is_likely) && passes(cut, kContext, is_sure)) {
      return cut;
    }
  }
  return std::string_view::npos;
}

}  // namespace ingot::text
