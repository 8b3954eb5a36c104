// The filters on single values. Those on lists are in sequence_filters.cpp.
#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <cstdlib>

#include "text/jinja/builtins.h"
#include "text/jinja/limits.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"

namespace ingot::text::jinja {
namespace {

Value or_default(const Value& value, const Arguments& arguments) {
  const auto [fallback, if_false] = arguments.bind("default_value", "boolean");
  if (if_false.truth() ? value.truth() : !value.is<Undefined>()) return value;
  return arguments.size() == 0 ? Value::borrowed("") : fallback;
}

Value string(const Value& value, const Arguments& arguments) {
  arguments.bind();
  return to_string(value);
}

Value safe(const Value& value, const Arguments& arguments) {
  String marked = *string(value, arguments).get<String>();
  marked.markup = true;
  return marked;
}

Value escape(const Value& value, const Arguments& arguments) {
  if (value.is<String>() && value.get<String>()->markup) return value;
  return safe(Value::owned(escape_html(to_string(value).text())), arguments);
}

/// A filter that is the string method of this name, on any value.
Value by_method(std::string_view name, const Value& value, const Arguments& arguments) {
  const Value text = to_string(value);
  return find_method(text, name)(text, arguments);
}

Value title(const Value& value, const Arguments& arguments) {
  return Value::owned(capitalize(string(value, arguments).text(), [](char32_t code) {
    return is_space(code) || std::u32string_view(U"-({[<").find(code) != std::u32string_view::npos;
  }));
}

Value replace_text(const Value& value, const Arguments& arguments) {
  const auto [from, to, count] = arguments.bind("old", "new", "count");
  return Value::owned(replace(to_string(value).text(), to_string(from).text(), to_string(to).text(),
                              integer_or(count, -1)));
}

/// A string as it is, or that many spaces.
std::string indentation(const Value& width) {
  if (width.is<String>()) return std::string(width.text());
  return std::string(operate(Operator::kMultiply, Value::borrowed(" "), width).text());
}

Value indent(const Value& value, const Arguments& arguments) {
  const auto [width, first, blank] = arguments.bind("width", "first", "blank");
  const std::string margin = width.is<Undefined>() ? "    " : indentation(width);
  const std::string text = std::string(value.text()) + '\n';
  std::string out;
  bool is_first = true;
  for (const auto line : split_lines(text, /*keep_ends=*/false)) {
    if (!is_first) append(out, "\n");
    if (is_first ? first.truth() : blank.truth() || !line.empty()) append(out, margin);
    append(out, line);
    is_first = false;
  }
  return Value::owned(std::move(out));
}

Value format(const Value& value, const Arguments& arguments) {
  return Value::owned(format_percent(to_string(value).text(), arguments.positional));
}

/// transformers' own, which does not escape HTML.
Value tojson(const Value& value, const Arguments& arguments) {
  const auto [ensure_ascii, width, separators, sort_keys] =
      arguments.bind("ensure_ascii", "indent", "separators", "sort_keys");
  JsonStyle style{.ensure_ascii = ensure_ascii.truth(), .sort_keys = sort_keys.truth()};
  if (!width.is_nothing()) {
    style.indent = indentation(width);
    style.item_separator = ",";
  }
  if (!separators.is_nothing()) {
    if (!separators.list() || separators.list()->items.size() != 2) separators.refuse("a pair");
    style.item_separator = separators.list()->items[0].text();
    style.key_separator = separators.list()->items[1].text();
  }
  return Value::owned(to_json(value, style));
}

std::optional<double> read_float(const Value& value) {
  if (value.is_number() || value.is<Undefined>()) return value.number();
  if (!value.is<String>()) return std::nullopt;
  spend(value.text().size());
  const std::string text(strip(value.text()));
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  const bool is_decimal = !text.empty() && text.find_first_of("xX(") == std::string::npos;
  return is_decimal && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

Value to_float(const Value& value, const Arguments& arguments) {
  const auto [fallback] = arguments.bind("default");
  if (const auto number = read_float(value)) return *number;
  return arguments.size() == 0 ? Value(0.0) : fallback;
}

Value to_int(const Value& value, const Arguments& arguments) {
  const auto [fallback] = arguments.bind("default");
  if (value.is_integer()) return value.integer();
  const auto number = read_float(value);
  if (!number || std::isnan(*number)) return arguments.size() == 0 ? Value::count(0) : fallback;
  if (value.is<String>()) {  // a float would lose the last digits of a long one
    const auto text = strip(value.text());
    int64_t whole = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), whole);
    if (error == std::errc() && end == text.data() + text.size()) return whole;
  }
  if (std::abs(*number) >= 0x1p63) throw Error("an integer does not fit 64 bits");
  return static_cast<int64_t>(*number);
}

Value absolute(const Value& value, const Arguments& arguments) {
  arguments.bind();
  return operate(value.number() < 0 ? Operator::kSubtract : Operator::kAdd, Value::count(0), value);
}

Value round(const Value& value, const Arguments& arguments) {
  const auto [precision, method] = arguments.bind("precision", "method");
  const int64_t digits = integer_or(precision, 0);
  if (digits < 0 || digits > 20) throw Error("round takes a precision from 0 to 20");
  const auto way = optional_text(method).value_or("common");
  const double scale = std::pow(10.0, static_cast<double>(digits));
  if (way == "ceil") return std::ceil(value.number() * scale) / scale;
  if (way == "floor") return std::floor(value.number() * scale) / scale;
  if (way != "common") throw Error("round takes the method common, ceil or floor");
  if (value.is_integer()) return value.integer();
  return *read_float(Value::owned(fmt::format("{:.{}f}", value.number(), digits)));
}

constexpr NamedBuiltin kFilters[] = {
    {"abs", absolute},
    {"capitalize", [](auto& value, auto& rest) { return by_method("capitalize", value, rest); }},
    {"d", or_default},
    {"default", or_default},
    {"e", escape},
    {"escape", escape},
    {"float", to_float},
    {"format", format},
    {"indent", indent},
    {"int", to_int},
    {"lower", [](auto& value, auto& rest) { return by_method("lower", value, rest); }},
    {"replace", replace_text},
    {"round", round},
    {"safe", safe},
    {"string", string},
    {"title", title},
    {"tojson", tojson},
    {"trim", [](auto& value, auto& rest) { return by_method("strip", value, rest); }},
    {"upper", [](auto& value, auto& rest) { return by_method("upper", value, rest); }},
};

}  // namespace

Builtin find_filter(std::string_view name) {
  const Builtin filter = find_in(kFilters, name);
  return filter ? filter : find_sequence_filter(name);
}

}  // namespace ingot::text::jinja
