#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// Numbers and text for people to read. No locale changes them.
namespace ingot {

/// 950, 12.3k, 135M, 1.50B.
std::string format_count(double count);
/// 512 B, 1.25 GB: powers of 1000.
std::string format_bytes(double bytes);
/// Reads "80GB", "80 G", "24GiB" and "8e10".
std::optional<double> parse_bytes(const std::string& text);
/// 42s, 3m07s, 5h02m.
std::string format_duration(double seconds);

/// Breaks text that starts at column `indent` into lines of 100 columns with that indent.
std::string wrap_words(const std::string& text, size_t indent);

/// In rising order.
std::vector<int64_t> divisors(int64_t number);

constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace ingot
