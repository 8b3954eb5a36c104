#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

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
  Regex(std::string_view pattern, std::string place);
  /// From {"Regex": ...} or {"String": ...}.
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
        while (start < text.size() && (text[start] & 0xC0) == 0x80) ++start;
        continue;
      }
      visit(*match);
      last_end = start = match->end;
      if (start == text.size()) return;
    }
  }

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace ingot::text
