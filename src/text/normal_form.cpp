#include "text/normal_form.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "base/unicode.h"
#include "text/characters.h"

namespace ingot::text {
namespace {

using CodePoint = utf8proc_int32_t;
using Decomposition = std::array<CodePoint, 18>;  // U+FDFA has the longest

bool is_ascii(char byte) { return (byte & 0x80) == 0; }

utf8proc_option_t options_of(NormalForm form) {
  return static_cast<utf8proc_option_t>(UTF8PROC_STABLE | (form.compatible ? UTF8PROC_COMPAT : 0) |
                                        (form.composed ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE));
}

std::span<const CodePoint> decompose(char32_t character, NormalForm form, Decomposition& room) {
  const auto count = utf8proc_decompose_char(static_cast<CodePoint>(character), room.data(),
                                             std::ssize(room), options_of(form), nullptr);
  return std::span(room).first(count);
}

bool is_starter(CodePoint point) {
  const bool hangul_ending = point >= 0x1160 && point <= 0x11FF;
  return !is_mark(point) && !hangul_ending;
}

/// Replaces the next `size` bytes, of which `points` is the decomposition.
void put(std::vector<CodePoint>& points, size_t size, NormalForm form, Rewrite& text) {
  // utf8proc would put marks in order too, but in quadratic time.
  const auto rank = [](CodePoint point) { return utf8proc_get_property(point)->combining_class; };
  for (auto marks = points.begin(); marks != points.end();) {
    marks = std::find_if(marks, points.end(), rank);
    const auto end = std::find_if_not(marks, points.end(), rank);
    if (end - marks > 1) std::ranges::stable_sort(marks, end, {}, rank);
    marks = end;
  }
  points.resize(utf8proc_normalize_utf32(points.data(), std::ssize(points), options_of(form)));
  std::string bytes;
  for (const CodePoint point : points) append_utf8(point, bytes);
  points.clear();
  if (bytes == text.rest().substr(0, size)) return text.keep(size);
  text.replace(size, bytes);
}

}  // namespace

void NormalForm::rewrite(Rewrite& text) const {
  std::vector<CodePoint> points;
  Decomposition room;
  while (!text.rest().empty()) {
    // ASCII is in every normal form, and only its last character can join what follows.
    const auto rest = text.rest();
    const auto begin = std::find_if_not(rest.begin(), rest.end(), is_ascii);
    const auto end = std::find_if(begin, rest.end(), is_ascii);
    text.keep(std::max<ptrdiff_t>(begin - rest.begin() - 1, 0));
    size_t size = 0;
    for_each_character({text.rest().begin(), end}, [&](char32_t character, std::string_view bytes) {
      const auto parts = decompose(character, *this, room);
      if (size > 0 && is_starter(parts[0])) put(points, std::exchange(size, 0), *this, text);
      points.insert(points.end(), parts.begin(), parts.end());
      size += bytes.size();
    });
    put(points, size, *this, text);
  }
}

bool NormalForm::starts_afresh(char32_t character) const {
  Decomposition room;
  return is_starter(decompose(character, *this, room)[0]);
}

}  // namespace ingot::text
