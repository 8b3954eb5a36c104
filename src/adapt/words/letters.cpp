#include "adapt/words/letters.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <cctype>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "base/unicode.h"
#include "text/regex.h"

namespace ingot::adapt {
namespace {

/// By ISO 15924, with a space after each.
constexpr std::string_view kScripts =
    "Zyyy Latn Hani Cyrl Arab Hang Zinh Adlm Aghb Ahom Armi Armn Avst Bali "
    "Bamu Bass Batk Beng "
    "Bhks Bopo Brah Brai Bugi Buhd Cakm Cans Cari Cham Cher Chrs Copt Cpmn "
    "Cprt Deva Diak Dogr "
    "Dsrt Dupl Egyp Elba Elym Ethi Gara Geor Glag Gong Gonm Goth Gran Grek "
    "Gujr Gukh Guru Hano "
    "Hatr Hebr Hira Hluw Hmng Hmnp Hung Ital Java Kali Kana Kawi Khar Khmr "
    "Khoj Kits Knda Krai "
    "Kthi Lana Laoo Lepc Limb Lina Linb Lisu Lyci Lydi Mahj Maka Mand Mani "
    "Marc Medf Mend Merc "
    "Mero Mlym Modi Mong Mroo Mtei Mult Mymr Nagm Nand Narb Nbat Newa Nkoo "
    "Nshu Ogam Olck Onao "
    "Orkh Orya Osge Osma Ougr Palm Pauc Perm Phag Phli Phlp Phnx Plrd Prti "
    "Rjng Rohg Runr Samr "
    "Sarb Saur Sgnw Shaw Shrd Sidd Sind Sinh Sogd Sogo Sora Soyo Sund Sunu "
    "Sylo Syrc Tagb Takr "
    "Tale Talu Taml Tang Tavt Telu Tfng Tglg Thaa Thai Tibt Tirh Tnsa Todr "
    "Toto Tutg Ugar Vaii "
    "Vith Wara Wcho Xpeo Xsux Yezi Yiii Zanb ";

std::vector<text::Regex> script_patterns() {
  std::vector<text::Regex> patterns;
  for (size_t start = 0; start < kScripts.size(); start += 5) {
    try {
      patterns.emplace_back(fmt::format("\\p{{sc={}}}", kScripts.substr(start, 4)), "scripts");
    } catch (const InputError&) {
      // An older PCRE2 lacks the newest scripts, whose characters are then of
      // an unknown one.
      if (patterns.empty()) throw;
    }
  }
  return patterns;
}

int script_of(char32_t character) {
  static const auto patterns = script_patterns();
  thread_local std::unordered_map<char32_t, int> known;
  const auto [entry, is_new] = known.try_emplace(character);
  if (is_new) {
    const auto bytes = text::utf8(character);
    const auto found = std::ranges::find_if(
        patterns, [&](const text::Regex& pattern) { return pattern.find(bytes).has_value(); });
    entry->second = static_cast<int>(found - patterns.begin());
  }
  return entry->second;
}

std::u32string code_points(std::string_view bytes) {
  std::u32string characters;
  text::for_each_character(bytes, [&](char32_t each, std::string_view) { characters += each; });
  return characters;
}

bool is_cased(char32_t character) {
  static const text::Regex cased(R"(\p{Cased})", "cased letters");
  if (character < 0x80) return std::isalpha(static_cast<int>(character)) != 0;
  return cased.find(text::utf8(character)).has_value();
}

bool is_numeric(char32_t character) {
  // Unicode files these with the letters, and gives them a value all the same.
  constexpr std::u32string_view kHanNumerals =
      U"㐅㒃㠪㭍一七万三九二五亖亿什仟仨伍佰億兆兩八六十千卄卅卌叁参參叄四壱壹"
      U"幺廾廿弌弍弎弐拾捌柒"
      U"漆玖百肆萬貮貳贰阡陆陌陸零";
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(character));
  return (category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO) ||
         kHanNumerals.find(character) != kHanNumerals.npos;
}

std::string with_case(std::string_view bytes, bool titles) {
  const auto characters = code_points(bytes);
  std::string result;
  for (size_t index = 0; index < characters.size(); ++index) {
    const char32_t character = characters[index];
    const auto code = static_cast<utf8proc_int32_t>(character);
    const bool opens = index == 0 || !is_cased(characters[index - 1]);
    if (titles && opens) {
      result += character == U'ß' ? "Ss" : text::utf8(utf8proc_totitle(code));
    } else if (character == U'İ') {
      result += "i\u0307";
    } else if (character == U'Σ' && !opens && !is_cased(characters.c_str()[index + 1])) {
      result += "ς";
    } else {
      append_utf8(utf8proc_tolower(code), result);
    }
  }
  return result;
}

}  // namespace

std::string_view without_outer_space(std::string_view text) {
  text.remove_prefix(text::leading_space(text));
  text.remove_suffix(text::trailing_space(text));
  return text;
}

std::string in_lower_case(std::string_view text) { return with_case(text, /*titles=*/false); }
std::string in_title_case(std::string_view text) { return with_case(text, /*titles=*/true); }

bool is_symbolic(std::string_view text) {
  const auto characters = code_points(text);
  const auto is_punctuation = [](char32_t character) {
    return character < 0x80 && std::ispunct(static_cast<int>(character)) != 0;
  };
  return std::ranges::all_of(characters, is_numeric) ||
         std::ranges::all_of(characters, is_punctuation) ||
         std::ranges::all_of(characters, text::is_space);
}

int main_script(std::string_view text) {
  std::vector<int> scripts;
  for (const char32_t character : code_points(text)) scripts.push_back(script_of(character));
  std::unordered_map<int, int> counts;
  for (const int script : scripts) ++counts[script];
  return scripts.empty()
             ? 0
             : std::ranges::max(scripts, {}, [&](int script) { return counts[script]; });
}

}  // namespace ingot::adapt
