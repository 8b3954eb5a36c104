#pragma once

#include <optional>
#include <string>

#include "text/jinja/value.h"

// Values as text, the way Python writes them.
namespace ingot::text::jinja {

/// Appends str(value). An undefined value gives nothing.
void print(const Value& value, std::string& out);
/// str(value), as a value. A string is not copied.
Value to_string(const Value& value);
/// repr(value), which is also a Jinja literal.
std::string repr(const Value& value);

/// The arguments of json.dumps.
struct JsonStyle {
  bool ensure_ascii = false;
  std::optional<std::string> indent;
  std::string_view item_separator = ", ";
  std::string_view key_separator = ": ";
  bool sort_keys = false;
};
std::string to_json(const Value& value, const JsonStyle& style);

/// `pattern % values`, for %s, %r, %d and %%.
std::string format_percent(std::string_view pattern, const Items& values);

}  // namespace ingot::text::jinja
