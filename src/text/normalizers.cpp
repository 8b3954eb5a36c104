#include "text/normalizers.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/unicode.h"
#include "text/characters.h"
#include "text/regex.h"

namespace ingot::text {
namespace {

using CodePoint = utf8proc_int32_t;

bool is_ascii(char byte) { return (byte & 0x80) == 0; }

template <class Visit>
void for_each_code_point(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    CodePoint code_point = 0;
    text.remove_prefix(utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()),
                                        std::ssize(text), &code_point));
    visit(code_point);
  }
}

void append_normal_form(std::string_view text, utf8proc_option_t options, std::string& result) {
  std::vector<CodePoint> points;
  for_each_code_point(text, [&](CodePoint code_point) {
    constexpr int kLongestDecomposition = 18;
    CodePoint parts[kLongestDecomposition];
    const auto count =
        utf8proc_decompose_char(code_point, parts, kLongestDecomposition, options, nullptr);
    points.insert(points.end(), parts, parts + count);
  });
  // utf8proc would put marks in order too, but in quadratic time.
  const auto rank = [](CodePoint point) { return utf8proc_get_property(point)->combining_class; };
  for (auto marks = points.begin(); marks != points.end();) {
    marks = std::find_if(marks, points.end(), rank);
    const auto end = std::find_if_not(marks, points.end(), rank);
    std::ranges::stable_sort(marks, end, {}, rank);
    marks = end;
  }
  points.resize(utf8proc_normalize_utf32(points.data(), std::ssize(points), options));
  for (const CodePoint point : points) append_utf8(point, result);
}

/// ASCII is in every normal form, and only its last character can join what follows.
template <int kOptions>
Normalizer normal_form(const Node& /*node*/) {
  return [](std::string_view text) {
    std::string result;
    result.reserve(text.size());
    for (auto done = text.begin(); done != text.end();) {
      auto begin = std::find_if_not(done, text.end(), is_ascii);
      const auto end = std::find_if(begin, text.end(), is_ascii);
      if (begin != done) --begin;
      result.append(done, begin);
      append_normal_form({begin, end}, utf8proc_option_t(kOptions | UTF8PROC_STABLE), result);
      done = end;
    }
    return result;
  };
}

Normalizer lowercase(const Node& /*node*/) {
  return [](std::string_view text) {
    constexpr CodePoint kDottedCapitalI = 0x130;  // the one letter that becomes two
    std::string result;
    for_each_code_point(text, [&](CodePoint code_point) {
      append_utf8(utf8proc_tolower(code_point), result);
      if (code_point == kDottedCapitalI) append_utf8(U'\u0307', result);
    });
    return result;
  };
}

Normalizer strip(const Node& node) {
  return [left = node.flag("strip_left", true),
          right = node.flag("strip_right", true)](std::string_view text) {
    if (left) text.remove_prefix(leading_space(text));
    if (right) text.remove_suffix(trailing_space(text));
    return std::string(text);
  };
}

Normalizer replace(const Node& node) {
  return [regex = Regex::read(node.at("pattern")),
          content = std::string(node.at("content").text())](std::string_view text) {
    std::string result;
    size_t done = 0;
    regex.for_each_match(text, [&](Regex::Match match) {
      result.append(text, done, match.begin - done).append(content);
      done = match.end;
    });
    result.append(text, done);
    return result;
  };
}

Normalizer sequence(const Node& node) {
  std::vector<Normalizer> steps;
  for (const auto& item : node.at("normalizers").items()) steps.push_back(make_normalizer(item));
  return [steps = std::move(steps)](std::string_view text) {
    std::string result(text);
    for (const auto& step : steps) result = step(result);
    return result;
  };
}

constexpr std::pair<std::string_view, Normalizer (*)(const Node&)> kNormalizers[] = {
    {"NFC", normal_form<UTF8PROC_COMPOSE>},
    {"NFD", normal_form<UTF8PROC_DECOMPOSE>},
    {"NFKC", normal_form<UTF8PROC_COMPOSE | UTF8PROC_COMPAT>},
    {"NFKD", normal_form<UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT>},
    {"Lowercase", lowercase},
    {"Strip", strip},
    {"Replace", replace},
    {"Sequence", sequence},
};

}  // namespace

Normalizer make_normalizer(const Node& node) { return node.at("type").choose(kNormalizers)(node); }

}  // namespace ingot::text
