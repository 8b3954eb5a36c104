#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "text/characters.h"

namespace ingot::text {

class Node;

/// A regular expression as tokenizer.json means it (Oniguruma's dialect), compiled by PCRE2.
/// Safe to share between threads. All text must be valid UTF-8.
class Regex {
 public:
  struct Match {
    size_t begin;
    size_t end;
  };

  /// A pattern that cannot be compiled or run is an InputError at `place`.
  Regex(std::string_view pattern, const std::string& place);
  static Regex literal(std::string_view text, const std::string& place);
  /// From {"Regex": ...} or {"String": ...}. Refuses one that runs away on a repeated character.
  static Regex read(const Node& pattern);

  /// The first match that begins at `start` or later.
  std::optional<Match> find(std::string_view text, size_t start = 0) const;

  /// Calls `visit(Match)` from left to right. An empty match right after another is left out.
  template <class Visit>
  void for_each_match(std::string_view text, const Visit& visit) const {
    std::optional<size_t> last_end;
    for (size_t start = 0; start <= text.size();) {
      const auto match = find(text, start);
      if (!match) return;
      if (match->end == last_end) {
        ++start;
        while (start < text.size() && is_continuation(text[start])) ++start;
        continue;
      }
      visit(*match);
      last_end = start = match->end;
      if (start == text.size()) return;
    }
  }

  /// Whether any text has the same matches when it is cut between these two characters.
  bool separates(char32_t left, char32_t right) const;
  /// Between characters that it separates, whether a match is sure to end or to begin.
  bool borders(char32_t left, char32_t right) const;

 private:
  struct Compiled;

  explicit Regex(std::shared_ptr<const Compiled> compiled) : compiled_(std::move(compiled)) {}

  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace ingot::text
