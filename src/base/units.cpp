#include "base/units.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <sstream>
#include <string_view>

namespace ingot {
namespace {

std::string three_digits(double value, const std::array<std::string_view, 6>& units) {
  size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= 1000;
  int decimals = 0;
  if (unit > 0 && value < 99.95) decimals = value < 9.995 ? 2 : 1;
  return fmt::format("{:.{}f}{}", value, decimals, units[unit]);
}

}  // namespace

std::string format_count(double count) {
  return three_digits(count, {"", "k", "M", "B", "T", "P"});
}

std::string format_bytes(double bytes) {
  return three_digits(bytes, {" B", " kB", " MB", " GB", " TB", " PB"});
}

std::string format_duration(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole % 3600 / 60);
}

std::string wrap_words(const std::string& text, size_t indent) {
  constexpr size_t kColumns = 100;
  std::string out;
  size_t column = indent;
  std::istringstream words(text);
  for (std::string word; words >> word; column += word.size() + 1) {
    if (!out.empty() && column + word.size() > kColumns) {
      out += '\n' + std::string(indent, ' ');
      column = indent;
    } else if (!out.empty()) {
      out += ' ';
    }
    out += word;
  }
  return out;
}

}  // namespace ingot
