#include "config/value.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <utility>

namespace ingot::config {
namespace {

/// Double-quoted, with everything that YAML could take for a line break or a control escaped.
std::string quote(std::string_view text) {
  std::string out = "\"";
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    const auto rest = text.substr(at);
    if (byte == '"' || byte == '\\') {
      out += {'\\', text[at]};
    } else if (byte < 0x20 || byte == 0x7f) {
      out += fmt::format("\\x{:02x}", byte);
    } else if (byte == 0xc2 && rest.size() > 1 && static_cast<unsigned char>(rest[1]) < 0xa0) {
      out += fmt::format("\\u{:04x}", static_cast<unsigned char>(text[++at]));
    } else if (rest.starts_with("\u2028") || rest.starts_with("\u2029")) {
      out += rest.starts_with("\u2028") ? "\\u2028" : "\\u2029";
      at += 2;
    } else {
      out += text[at];
    }
  }
  return out + '"';
}

void write_block(const Value& map, int indent, std::string& out) {
  for (size_t index = 0; index < map.items.size(); ++index) {
    const Value& item = map.items[index];
    out += fmt::format("{:{}}{}:", "", indent, map.names[index]);
    if (item.kind == Value::Kind::kMap && !item.items.empty()) {
      out += '\n';
      write_block(item, indent + 2, out);
    } else {
      out += fmt::format(" {}\n", to_inline_yaml(item));
    }
  }
}

}  // namespace

Value Value::plain(std::string text) { return {.kind = Kind::kScalar, .text = std::move(text)}; }

Value Value::string(std::string text) {
  return {.kind = Kind::kScalar, .text = std::move(text), .quoted = true};
}

Value Value::list(std::vector<Value> items) {
  return {.kind = Kind::kList, .items = std::move(items)};
}

Value Value::map() { return {.kind = Kind::kMap}; }

const Value* Value::find(std::string_view path) const {
  const auto name = path.substr(0, path.find('.'));
  size_t index = items.size();
  if (kind == Kind::kMap) {
    index = std::ranges::find(names, name) - names.begin();
  } else {
    std::from_chars(name.data(), name.data() + name.size(), index);
  }
  if (index >= items.size()) return nullptr;
  return name == path ? &items[index] : items[index].find(path.substr(name.size() + 1));
}

Value& Value::operator[](std::string_view name) {
  if (kind != Kind::kMap) *this = {.kind = Kind::kMap, .origin = origin};
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return items[found - names.begin()];
  names.emplace_back(name);
  return items.emplace_back();
}

std::vector<std::string> split_path(std::string_view path) {
  std::vector<std::string> parts(1);
  for (const char letter : path) {
    if (letter == '.') {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

std::string to_yaml(const Value& value) {
  std::string out;
  write_block(value, 0, out);
  return out;
}

std::string to_inline_yaml(const Value& value) {
  if (value.kind == Value::Kind::kNull) return "null";
  if (value.kind == Value::Kind::kScalar) return value.quoted ? quote(value.text) : value.text;
  const bool is_map = value.kind == Value::Kind::kMap;
  std::vector<std::string> parts;
  parts.reserve(value.items.size());
  for (size_t index = 0; index < value.items.size(); ++index) {
    parts.push_back((is_map ? value.names[index] + ": " : "") + to_inline_yaml(value.items[index]));
  }
  return fmt::format("{}{}{}", is_map ? '{' : '[', fmt::join(parts, ", "), is_map ? '}' : ']');
}

}  // namespace ingot::config
