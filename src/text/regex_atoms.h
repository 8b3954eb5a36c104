#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::text {

/// A regular expression taken apart into its tests of one character, and which can follow which.
/// That tells between which characters no match can pass or look.
struct RegexAtoms {
  using Set = std::bitset<256>;

  std::vector<std::string> patterns;  // an assertion such as \b passes for any character
  std::vector<Set> followers;         // per atom, those that may test the next character
  bool looks_ahead = false;           // more text could undo a match

  /// `pattern` is valid in PCRE2's dialect. Nothing if it can match no text, looks behind its
  /// start, or uses syntax that is not known here.
  static std::optional<RegexAtoms> of(std::string_view pattern);
};

}  // namespace ingot::text
