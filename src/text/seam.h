#pragma once

#include <functional>
#include <string>
#include <string_view>

// Cuts are proved, not tried out: each stage of a tokenizer says whether it treats the two sides
// of a place apart, and what the next stage is then sure to see there.
namespace ingot::text {

/// The text on either side of a place, as far as it is certain. Valid UTF-8.
struct Seam {
  std::string left;
  std::string right;

  bool is_known() const { return !left.empty() && !right.empty(); }
};

/// The first end of a word at or after `from`, within the bounds of `Tokenizer::next_cut`, whose
/// seam `holds`.
size_t find_cut(std::string_view text, size_t from, const std::function<bool(const Seam&)>& holds);

}  // namespace ingot::text
