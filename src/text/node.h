#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <simdjson.h>

#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ingot::text {

/// The most bytes that one step may put into a text at one place.
inline constexpr size_t kLongestInsert = 256;

/// A part of a parsed tokenizer.json that knows its place, so that any fault is an InputError
/// that names the file and the field. It lives no longer than the parser.
class Node {
 public:
  Node(simdjson::dom::element element, std::string file, std::string name = "")
      : element_(element), file_(std::move(file)), name_(std::move(name)) {}

  /// A field that may be absent or null.
  std::optional<Node> find(std::string_view field) const;
  Node at(std::string_view field) const;
  bool flag(std::string_view field, bool otherwise) const;
  /// "" if it is absent.
  std::string optional_insert(std::string_view field) const;

  bool is_list() const { return element_.is_array(); }
  std::string_view text() const;
  double number() const;
  /// A whole number from 0 to `largest`.
  size_t count(size_t largest = INT32_MAX) const;
  /// A string of one character.
  std::string character() const;
  /// A string that goes into texts, and so must be short.
  std::string insert() const;
  std::vector<Node> items() const;
  /// This component, or those of the Sequence that it is, which lists them in `field`.
  std::vector<Node> steps(std::string_view field) const;
  /// For the long parts, whose items need no Node each.
  simdjson::dom::array array() const;
  simdjson::dom::object object() const;

  /// The entry of a table of (name, value) pairs that this string names.
  template <class Table>
  const auto& choose(const Table& table) const {
    for (const auto& [name, value] : table) {
      if (name == text()) return value;
    }
    unsupported(fmt::format("{:.80} is not supported, only {}", text(),
                            fmt::join(table | std::views::keys, ", ")));
  }

  /// "file: field".
  std::string place() const;
  [[noreturn]] void malformed(std::string cause) const;
  [[noreturn]] void unsupported(std::string cause) const;

 private:
  template <class T>
  T as(std::string_view expected) const;

  simdjson::dom::element element_;
  std::string file_;
  std::string name_;
};

/// Refuses the steps at `place` once they have blown a text up beyond any real need.
void check_growth(size_t before, size_t after, const std::string& place);

}  // namespace ingot::text
