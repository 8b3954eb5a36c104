#include "config/types.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <cmath>
#include <cstdlib>

namespace ingot::config {
namespace {

template <class Number>
std::optional<Number> parse_whole_text(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

bool is_plain(const Value& value) {
  return value.kind == Value::Kind::kScalar && !value.quoted && !value.text.empty();
}

/// 10k becomes 10e3, and 1_000 becomes 1000.
std::string without_shorthand(std::string text) {
  std::erase(text, '_');
  const size_t suffix = std::string_view("kKmMbBtT").find(text.empty() ? ' ' : text.back());
  if (suffix == std::string_view::npos) return text;
  text.pop_back();
  return fmt::format("{}e{}", text, 3 + suffix / 2 * 3);
}

template <class T>
T or_wrong_type(const std::optional<T>& parsed, const Value& value) {
  if (!parsed) throw WrongType{&value};
  return *parsed;
}

using Pair = std::array<double, 2>;

}  // namespace

int64_t Length::steps(int64_t run_steps) const {
  if (value >= 1) return static_cast<int64_t>(value);
  return static_cast<int64_t>(std::ceil(value * static_cast<double>(run_steps) - 1e-9));
}

std::optional<double> as_number(const Value& value) {
  if (!is_plain(value)) return std::nullopt;
  const auto number = parse_whole_text<double>(without_shorthand(value.text));
  return number && std::isfinite(*number) ? number : std::nullopt;
}

fs::path expand_home(const std::string& path) {
  const char* home = std::getenv("HOME");
  if (!path.starts_with("~/") || home == nullptr) return path;
  return fs::path(home) / path.substr(2);
}

std::string alternatives(const std::vector<std::string>& words) {
  if (words.size() < 2) return words.empty() ? "" : words.front();
  return fmt::format("{} or {}", fmt::join(words.begin(), words.end() - 1, ", "), words.back());
}

template <>
std::string ScalarCodec<bool>::type() {
  return "true or false";
}
template <>
bool ScalarCodec<bool>::read(const Value& value, const std::string& /*key*/) {
  if (value.is("true") || value.is("True") || value.is("TRUE")) return true;
  if (value.is("false") || value.is("False") || value.is("FALSE")) return false;
  throw WrongType{&value};
}
template <>
Value ScalarCodec<bool>::write(const bool& value) {
  return Value::plain(value ? "true" : "false");
}

template <>
std::string ScalarCodec<int64_t>::type() {
  return "a whole number";
}
template <>
int64_t ScalarCodec<int64_t>::read(const Value& value, const std::string& /*key*/) {
  const double number = or_wrong_type(as_number(value), value);
  if (const auto exact = parse_whole_text<int64_t>(value.text)) return *exact;
  if (number != std::floor(number) || std::abs(number) >= 0x1p63) throw WrongType{&value};
  return static_cast<int64_t>(number);
}
template <>
Value ScalarCodec<int64_t>::write(const int64_t& value) {
  return Value::plain(fmt::to_string(value));
}

template <>
std::string ScalarCodec<double>::type() {
  return "a number";
}
template <>
double ScalarCodec<double>::read(const Value& value, const std::string& /*key*/) {
  return or_wrong_type(as_number(value), value);
}
template <>
Value ScalarCodec<double>::write(const double& value) {
  // YAML 1.1 reads a number as a float only if it has a point.
  auto text = fmt::format("{}", value);
  if (text.find('.') == std::string::npos) text.insert(std::min(text.find('e'), text.size()), ".0");
  return Value::plain(text);
}

template <>
std::string ScalarCodec<Length>::type() {
  return "a number of steps or a fraction of the run";
}
template <>
Length ScalarCodec<Length>::read(const Value& value, const std::string& key) {
  const double number = Codec<double>::read(value, key);
  if (number < 0) throw WrongType{&value};
  return {number < 1 ? number : static_cast<double>(Codec<int64_t>::read(value, key))};
}
template <>
Value ScalarCodec<Length>::write(const Length& value) {
  if (value.value > 0 && value.value < 1) return Codec<double>::write(value.value);
  return Codec<int64_t>::write(static_cast<int64_t>(value.value));
}

template <>
std::string ScalarCodec<std::string>::type() {
  return "text";
}
template <>
std::string ScalarCodec<std::string>::read(const Value& value, const std::string& /*key*/) {
  if (value.kind != Value::Kind::kScalar) throw WrongType{&value};
  return value.text;
}
template <>
Value ScalarCodec<std::string>::write(const std::string& value) {
  return Value::string(value);
}

template <>
std::string ScalarCodec<fs::path>::type() {
  return "a path";
}
template <>
fs::path ScalarCodec<fs::path>::read(const Value& value, const std::string& key) {
  const auto text = Codec<std::string>::read(value, key);
  if (text.empty()) throw WrongType{&value};
  return value.origin.folder / expand_home(text);
}
template <>
Value ScalarCodec<fs::path>::write(const fs::path& value) {
  return Value::string(absolute_path(value).string());
}

template <>
std::string ScalarCodec<Pair>::type() {
  return "a list of two numbers";
}
template <>
Pair ScalarCodec<Pair>::read(const Value& value, const std::string& key) {
  const auto numbers = Codec<std::vector<double>>::read(value, key);
  if (numbers.size() != 2) throw WrongType{&value};
  return {numbers[0], numbers[1]};
}
template <>
Value ScalarCodec<Pair>::write(const Pair& value) {
  return Codec<std::vector<double>>::write({value[0], value[1]});
}

}  // namespace ingot::config
