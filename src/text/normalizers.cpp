#include "text/normalizers.h"

#include <utf8proc.h>

#include <algorithm>
#include <initializer_list>

#include "base/unicode.h"
#include "text/byte_alphabet.h"
#include "text/characters.h"
#include "text/charsmap.h"
#include "text/normal_form.h"
#include "text/regex.h"

namespace ingot::text {
namespace {

using Step = Normalizer::Step;
using Steps = std::vector<Step>;

bool is_in(char32_t character, std::initializer_list<std::pair<char32_t, char32_t>> ranges) {
  return std::ranges::any_of(
      ranges, [&](auto range) { return character >= range.first && character <= range.second; });
}

utf8proc_category_t category_of(char32_t character) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(character));
}

/// `map` gives what each character becomes.
Step each_character(std::string (*map)(char32_t)) {
  return {[map](Rewrite& text) {
    for_each_character(text.rest(), [&](char32_t character, std::string_view bytes) {
      text.replace(bytes.size(), map(character));
    });
  }};
}

std::string in_lower_case(char32_t character) {
  if (character == U'İ') return "i\u0307";  // the one letter that becomes two
  return utf8(utf8proc_tolower(static_cast<utf8proc_int32_t>(character)));
}

std::string without_marks(char32_t character) { return is_mark(character) ? "" : utf8(character); }

std::string without_accents(char32_t character) {
  return category_of(character) == UTF8PROC_CATEGORY_MN ? "" : utf8(character);
}

std::string cleaned_as_nmt(char32_t character) {
  if (is_in(character,
            {{1, 8}, {0xB, 0xB}, {0xE, 0x1F}, {0x7F, 0x7F}, {0x8F, 0x8F}, {0x9F, 0x9F}})) {
    return "";
  }
  constexpr std::u32string_view kBlanks = U"\t\n\f\r\u1680\u2028\u2029\u2581\uFEFF\uFFFD";
  const bool blank =
      kBlanks.find(character) != kBlanks.npos || is_in(character, {{0x200B, 0x200F}});
  return blank ? " " : utf8(character);
}

std::string cleaned_as_bert(char32_t character) {
  if (character == '\t' || character == '\n' || character == '\r') return " ";
  if (character == U'\uFFFD' || category_of(character) >= UTF8PROC_CATEGORY_CC) return "";
  return is_space(character) ? " " : utf8(character);
}

std::string with_chinese_apart(char32_t character) {
  const bool chinese = is_in(character, {{0x3400, 0x4DBF},
                                         {0x4E00, 0x9FFF},
                                         {0xF900, 0xFAFF},
                                         {0x20000, 0x2A6DF},
                                         {0x2A700, 0x2B81F},
                                         {0x2B920, 0x2CEAF},
                                         {0x2F800, 0x2FA1F}});
  return chinese ? " " + utf8(character) + " " : utf8(character);
}

template <std::string (*kMap)(char32_t)>
Steps mapping(const Node& /*node*/) {
  return {each_character(kMap)};
}

template <bool kComposed, bool kCompatible>
Steps normal_form(const Node& /*node*/) {
  static constexpr NormalForm kForm{kComposed, kCompatible};
  return {{[](Rewrite& text) { kForm.rewrite(text); },
           [](char32_t /*left*/, char32_t right) { return kForm.starts_afresh(right); }}};
}

Steps bert(const Node& node) {
  const bool lower = node.flag("lowercase", true);
  Steps steps;
  if (node.flag("clean_text", true)) steps.push_back(each_character(cleaned_as_bert));
  if (node.flag("handle_chinese_chars", true)) steps.push_back(each_character(with_chinese_apart));
  if (node.flag("strip_accents", lower)) {
    steps.push_back(normal_form<false, false>(node).front());
    steps.push_back(each_character(without_accents));
  }
  if (lower) steps.push_back(each_character(in_lower_case));
  return steps;
}

Steps strip(const Node& node) {
  const auto rewrite = [left = node.flag("strip_left", true),
                        right = node.flag("strip_right", true)](Rewrite& text) {
    if (left && !text.source().continued) text.replace(leading_space(text.rest()), "");
    text.keep(text.rest().size() - (right ? trailing_space(text.rest()) : 0));
  };
  return {{rewrite, [](char32_t left, char32_t /*right*/) { return !is_space(left); }}};
}

Steps prepend(const Node& node) {
  return {{[prefix = node.at("prepend").insert()](Rewrite& text) {
    if (!text.source().continued) text.replace(0, prefix);
    text.keep_rest();
  }}};
}

Steps replace(const Node& node) {
  const Regex regex = Regex::read(node.at("pattern"));
  const auto rewrite = [regex, content = node.at("content").insert()](Rewrite& text) {
    const auto source = text.source().text;
    regex.for_each_match(source, [&](Regex::Match match) {
      text.keep(match.begin - text.done());
      // The library traces the content back to the last character of the match.
      if (match.end > match.begin + 1)
        text.replace(character_start(source, match.end - 1) - match.begin, "");
      text.replace(match.end - text.done(), content);
    });
    text.keep_rest();
  };
  return {{rewrite, std::bind_front(&Regex::separates, regex)}};
}

Steps precompiled(const Node& node) {
  return {{std::bind_front(&Charsmap::rewrite, Charsmap(node.at("precompiled_charsmap"))),
           Charsmap::separates}};
}

Steps byte_level(const Node& /*node*/) { return {{spell_rest}}; }

constexpr std::pair<std::string_view, Steps (*)(const Node&)> kNormalizers[] = {
    {"BertNormalizer", bert},
    {"ByteLevel", byte_level},
    {"Lowercase", mapping<in_lower_case>},
    {"NFC", normal_form<true, false>},
    {"NFD", normal_form<false, false>},
    {"NFKC", normal_form<true, true>},
    {"NFKD", normal_form<false, true>},
    {"Nmt", mapping<cleaned_as_nmt>},
    {"Precompiled", precompiled},
    {"Prepend", prepend},
    {"Replace", replace},
    {"Strip", strip},
    {"StripAccents", mapping<without_marks>},
};

bool separates_at(const Step& step, std::string_view text, size_t offset) {
  return !is_continuation(text[offset]) && step.separates(last_character(text.substr(0, offset)),
                                                          first_character(text.substr(offset)));
}

std::string rewrite_middle(const Step& step, std::string_view text) {
  if (text.empty()) return "";
  Rewrite rewrite({.text = text, .continued = true});
  step.rewrite(rewrite);
  return std::string(rewrite.result().text);
}

}  // namespace

Normalizer::Normalizer(const std::optional<Node>& node) {
  if (!node) return;
  place_ = node->place();
  for (const auto& item : node->steps("normalizers")) {
    for (auto& step : item.at("type").choose(kNormalizers)(item)) steps_.push_back(std::move(step));
  }
}

Piece Normalizer::run(Piece piece, std::optional<Rewrite>& storage) const {
  const size_t size = piece.text.size();
  for (const auto& step : steps_) {
    if (piece.text.empty()) break;
    Rewrite next(piece);
    step.rewrite(next);
    piece = storage.emplace(std::move(next)).result();
    check_growth(size, piece.text.size(), place_);
  }
  return piece;
}

Seam Normalizer::carry(Seam seam) const {
  const size_t size = seam.left.size() + seam.right.size();
  for (const auto& step : steps_) {
    const auto& [left, right] = seam;
    if (!seam.is_known() || !step.separates(last_character(left), first_character(right)))
      return {};
    // The outer ends could be changed by text that is out of sight, up to a place that is as sure.
    size_t begin = 1;
    while (begin < left.size() && !separates_at(step, left, begin)) ++begin;
    size_t end = right.size() - 1;
    while (end > 0 && !separates_at(step, right, end)) --end;
    seam = {rewrite_middle(step, left.substr(begin)), rewrite_middle(step, right.substr(0, end))};
    check_growth(size, seam.left.size() + seam.right.size(), place_);
  }
  return seam;
}

}  // namespace ingot::text
