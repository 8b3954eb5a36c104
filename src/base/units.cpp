#include "base/units.h"

#include <fmt/format.h>

#include <array>
#include <cctype>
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

std::optional<double> parse_bytes(const std::string& text) {
  std::istringstream words(text);
  double number = 0;
  std::string unit;
  std::string rest;
  if (!(words >> number) || (words >> unit && words >> rest)) return std::nullopt;
  for (char& letter : unit)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (unit.ends_with('b')) unit.pop_back();
  if (unit.empty()) return number;
  const size_t power = std::string_view("kmgt").find(unit[0]);
  if (power == std::string_view::npos || (unit.size() > 1 && unit.substr(1) != "i"))
    return std::nullopt;
  return number * std::pow(unit.size() > 1 ? 1024 : 1000, power + 1);
}

std::vector<int64_t> divisors(int64_t number) {
  std::vector<int64_t> found;
  for (int64_t divisor = 1; divisor <= number; ++divisor) {
    if (number % divisor == 0) found.push_back(divisor);
  }
  return found;
}

}  // namespace ingot
