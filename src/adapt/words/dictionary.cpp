#include "adapt/words/dictionary.h"

#include <fmt/format.h>

#include <array>

#include "adapt/words/letters.h"
#include "base/error.h"
#include "base/unicode.h"
#include "text/characters.h"

namespace ingot::adapt {
namespace {

/// Its offset, or the size of `text`.
size_t first_white_space(std::string_view text) {
  size_t offset = 0;
  while (offset < text.size() && !text::is_space(text::first_character(text.substr(offset)))) {
    offset += text::character_size(text[offset]);
  }
  return offset;
}

std::array<std::string, 3> forms_of(std::string_view word) {
  return {std::string(word), in_lower_case(word), in_title_case(word)};
}

}  // namespace

WordPairs read_dictionary(const fs::path& path, const std::string& name) {
  const TextFile file(path);
  WordPairs pairs;
  std::string_view rest = file.text();
  for (int64_t number = 1; !rest.empty(); ++number) {
    const size_t end = std::min(rest.find('\n'), rest.size() - 1) + 1;
    const auto line = without_outer_space(rest.substr(0, end));
    rest.remove_prefix(end);
    if (line.empty()) continue;
    const bool has_tab = line.find('\t') != line.npos;
    const size_t cut = has_tab ? line.find('\t') : first_white_space(line);
    const auto source = without_outer_space(line.substr(0, cut));
    const auto target = without_outer_space(line.substr(cut));
    if (target.empty() ||
        (has_tab ? target.find('\t') : first_white_space(target)) < target.size()) {
      throw InputError({
          .place = fmt::format("{}:{}", name, number),
          .cause = fmt::format("{:?} is not a pair of words", line.substr(0, 200)),
          .fix = "write a source word, a tab and a target word on each line",
      });
    }
    const auto target_forms = forms_of(target);
    for (const auto& source_form : forms_of(source)) {
      pairs.source.insert(pairs.source.end(), target_forms.size(), source_form);
      pairs.target.insert(pairs.target.end(), target_forms.begin(), target_forms.end());
    }
  }
  return pairs;
}

}  // namespace ingot::adapt
