#pragma once

#include <array>
#include <span>

#include "text/jinja/strings.h"
#include "text/jinja/value.h"

// The filters, tests, methods and functions that a template can call.
namespace ingot::text::jinja {

struct Arguments {
  Items positional;
  Entries named;

  /// The values of these parameters, undefined where none is given. Any other is an Error.
  template <class... Names>
  std::array<Value, sizeof...(Names)> bind(Names... names) const {
    std::array<Value, sizeof...(Names)> values;
    bind_to(std::array<std::string_view, sizeof...(Names)>{names...}, values);
    return values;
  }
  void bind_to(std::span<const std::string_view> names, std::span<Value> values) const;

  size_t size() const { return positional.size() + named.size(); }
};

/// An argument that may be left out or none.
int64_t integer_or(const Value& argument, int64_t otherwise);
Characters optional_text(const Value& argument);

struct NamedBuiltin {
  std::string_view name;
  Builtin call;
};

/// These give null for an unknown name.
Builtin find_in(std::span<const NamedBuiltin> table, std::string_view name);
Builtin find_filter(std::string_view name);
Builtin find_sequence_filter(std::string_view name);
Builtin find_test(std::string_view name);
Builtin find_method(const Value& object, std::string_view name);
Builtin find_function(std::string_view name);

/// The arguments of dict() and namespace(), as entries.
Entries entries_of(const Arguments& arguments);

/// transformers' strftime_now, for a clock that stands at `time`: "2024-07-26" or
/// "2024-07-26 14:30:00". Any other form is an Error.
Value strftime_at(std::string time);

}  // namespace ingot::text::jinja
