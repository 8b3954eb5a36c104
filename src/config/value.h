#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace ingot::config {

/// Where a setting was written.
struct Origin {
  std::string place;  // "run.yaml:14" or "command line"
  fs::path folder;    // what a relative input path in it starts from
  int64_t order = 0;  // larger for later settings
};

/// A YAML value that has not yet met the key that gives it a type.
struct Value {
  enum class Kind { kNull, kScalar, kList, kMap };

  Kind kind = Kind::kNull;
  std::string text;                // of a scalar
  bool quoted = false;             // a scalar that is text whatever it looks like
  std::vector<Value> items;        // of a list or a map
  std::vector<std::string> names;  // of a map, one per item
  Origin origin;

  static Value plain(std::string text);
  static Value string(std::string text);
  static Value list(std::vector<Value> items);
  static Value map();

  /// Whether this is the unquoted scalar `word`.
  bool is(std::string_view word) const { return kind == Kind::kScalar && !quoted && text == word; }

  /// The value at a dotted path, in which a number picks from a list; null if there is none.
  const Value* find(std::string_view path) const;
  /// The entry of a map, added if need be.
  Value& operator[](std::string_view name);
};

/// The parts of a dotted path.
std::vector<std::string> split_path(std::string_view path);

/// A document of block YAML that versions 1.1 and 1.2 read alike.
std::string to_yaml(const Value& value);
/// The same on one line.
std::string to_inline_yaml(const Value& value);

}  // namespace ingot::config
