#include "text/jinja/print.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "text/jinja/limits.h"
#include "text/jinja/operators.h"
#include "text/jinja/strings.h"

namespace ingot::text::jinja {
namespace {

std::string float_repr(double number) {
  if (std::isnan(number)) return "nan";
  // fmt picks the same digits and the same notation as Python, but leaves out a final ".0".
  std::string text = fmt::format("{}", number);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

/// Writes `text` between quotes. `escape` gives the spelling of a character outside printable
/// ASCII, or "" to keep it.
template <class Escape>
void quote(std::string_view text, char mark, const Escape& escape, std::string& out) {
  const auto is_plain = [&](char c) { return c >= ' ' && c <= '~' && c != '\\' && c != mark; };
  out += mark;
  while (true) {
    const size_t plain = std::ranges::find_if_not(text, is_plain) - text.begin();
    append(out, text.substr(0, plain));
    text.remove_prefix(plain);
    if (text.empty()) break;
    const auto character = first_character(text);
    const size_t named = std::string_view("\n\r\t\\'\"").find(character);
    const std::string spelling =
        named < 6 ? std::string{'\\', "nrt\\'\""[named]} : escape(code_point(character));
    append(out, spelling.empty() ? character : spelling);
    text.remove_prefix(character.size());
  }
  out += mark;
}

std::string python_escape(uint32_t code) {
  if (is_printable(code)) return "";
  if (code <= 0xff) return fmt::format("\\x{:02x}", code);
  return code <= 0xffff ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
}

std::string json_escape(uint32_t code, bool ensure_ascii) {
  if (code == '\b') return "\\b";
  if (code == '\f') return "\\f";
  if (code >= ' ' && !ensure_ascii) return "";
  if (code <= 0xffff) return fmt::format("\\u{:04x}", code);
  return fmt::format("\\u{:04x}\\u{:04x}", 0xd7c0 + (code >> 10), 0xdc00 + (code & 0x3ff));
}

void write_repr(const Value& value, std::string& out) {
  if (const auto* string = value.get<String>()) {
    const auto has = [&](char c) { return string->text.find(c) != std::string_view::npos; };
    quote(string->text, has('\'') && !has('"') ? '"' : '\'', python_escape, out);
  } else if (const auto* list = value.list(); list && list->kind != List::Kind::kGenerator) {
    const bool is_tuple = list->kind == List::Kind::kTuple;
    append(out, is_tuple ? "(" : "[");
    for (const auto& item : list->items) {
      if (&item != list->items.data()) append(out, ", ");
      write_repr(item, out);
    }
    append(out, !is_tuple ? "]" : list->items.size() == 1 ? ",)" : ")");
  } else if (const auto* dict = value.dict()) {
    append(out, "{");
    for (const auto& entry : dict->entries) {
      if (&entry != dict->entries.data()) append(out, ", ");
      write_repr(entry.first, out);
      append(out, ": ");
      write_repr(entry.second, out);
    }
    append(out, "}");
  } else if (value.is<bool>()) {
    append(out, value.truth() ? "True" : "False");
  } else if (value.is_number()) {
    spend(2);
    append(out, value.is<double>() ? float_repr(value.number()) : std::to_string(value.integer()));
  } else if (value.is_nothing()) {
    append(out, value.is<None>() ? "None" : "Undefined");
  } else {
    // Python would print an address.
    throw Error("cannot print " + (value.list() ? "a generator" : value.describe()));
  }
}

class JsonWriter {
 public:
  JsonWriter(const JsonStyle& style, std::string& out) : style_(style), out_(out) {}

  void write(const Value& value, int depth) {
    if (value.is<String>()) {
      const auto escape = [&](uint32_t code) { return json_escape(code, style_.ensure_ascii); };
      quote(value.text(), '"', escape, out_);
    } else if (const auto* list = value.list()) {
      write_all("[]", list->items, depth, [&](const Value& item) { write(item, depth + 1); });
    } else if (const auto* dict = value.dict()) {
      write_object(dict->entries, depth);
    } else {
      append(out_, scalar(value));
    }
  }

 private:
  static std::string scalar(const Value& value) {
    if (value.is<None>()) return "null";
    if (value.is<bool>()) return value.truth() ? "true" : "false";
    if (!value.is_number()) value.refuse("a value that JSON can hold");
    if (std::isnan(value.number())) return "NaN";
    if (std::isinf(value.number())) return value.number() > 0 ? "Infinity" : "-Infinity";
    return repr(value);
  }

  void write_object(Entries entries, int depth) {
    if (style_.sort_keys) std::ranges::stable_sort(entries, less, &Entries::value_type::first);
    write_all("{}", entries, depth, [&](const auto& entry) {
      const auto& [key, value] = entry;
      write(key.template is<String>() ? key : Value::owned(scalar(key)), depth);
      append(out_, style_.key_separator);
      write(value, depth + 1);
    });
  }

  void write_all(std::string_view brackets, const auto& members, int depth, const auto& write_one) {
    append(out_, brackets.substr(0, 1));
    for (const auto& member : members) {
      if (&member != members.data()) append(out_, style_.item_separator);
      break_line(depth + 1);
      write_one(member);
    }
    if (!members.empty()) break_line(depth);
    append(out_, brackets.substr(1));
  }

  void break_line(int depth) {
    if (!style_.indent) return;
    append(out_, "\n");
    for (int level = 0; level < depth; ++level) append(out_, *style_.indent);
  }

  const JsonStyle& style_;
  std::string& out_;
};

}  // namespace

void print(const Value& value, std::string& out) {
  if (const auto* string = value.get<String>()) {
    append(out, string->text);
  } else if (!value.is<Undefined>()) {
    write_repr(value, out);
  }
}

Value to_string(const Value& value) {
  if (value.is<String>()) return value;
  return Value::owned(value.is<Undefined>() ? "" : repr(value));
}

std::string repr(const Value& value) {
  std::string out;
  write_repr(value, out);
  return out;
}

std::string to_json(const Value& value, const JsonStyle& style) {
  std::string out;
  JsonWriter(style, out).write(value, 0);
  return out;
}

std::string format_percent(std::string_view pattern, const Items& values) {
  std::string out;
  auto next = values.begin();
  for (size_t at = 0; (at = pattern.find('%')) != std::string_view::npos;) {
    append(out, pattern.substr(0, at));
    const auto code = first_character(pattern.substr(at + 1));
    pattern.remove_prefix(at + 1 + code.size());
    if (code == "%") {
      append(out, code);
    } else if (next == values.end()) {
      throw Error("too few values for the format");
    } else if (code == "s") {
      print(*next++, out);
    } else if (code == "r") {
      write_repr(*next++, out);
    } else if (code == "d") {
      print((next++)->integer(), out);
    } else {
      throw Error(fmt::format("the format '%{}' is not supported", code));
    }
  }
  if (next != values.end()) throw Error("too many values for the format");
  append(out, pattern);
  return out;
}

}  // namespace ingot::text::jinja
