#include "data/formats/json_parser.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <new>
#include <string>

#include "data/formats/fields.h"

namespace ingot::data {
namespace {

constexpr size_t kEscapeLength = 6;  // \uXXXX

/// 0xD800 or 0xDC00 if `text` starts with the escape of a high or a low surrogate.
unsigned surrogate_kind(std::string_view text) {
  unsigned unit = 0;
  if (text.size() >= kEscapeLength && text.starts_with("\\u")) {
    std::from_chars(&text[2], &text[2] + 4, unit, 16);
  }
  return (unit & 0xF800) == 0xD800 ? unit & 0xFC00 : 0;
}

/// Moves the escape at the front of `rest` to `json`.
void mend_escape(std::string_view& rest, std::string& json) {
  const unsigned kind = surrogate_kind(rest);
  const bool is_pair = kind == 0xD800 && surrogate_kind(rest.substr(kEscapeLength)) == 0xDC00;
  const auto escape = rest.substr(0, is_pair ? 2 * kEscapeLength : kind != 0 ? kEscapeLength : 2);
  json += kind != 0 && !is_pair ? "\\ufffd" : escape;
  rest.remove_prefix(escape.size());
}

/// Moves the number or other bare word at the front of `rest` to `json`.
void mend_word(std::string_view& rest, std::string& json) {
  constexpr size_t kSafeDigits = 18;
  constexpr size_t kDigitsOfAFloat = 300;
  const auto word = rest.substr(0, std::max<size_t>(rest.find_first_of(" \t\r\n\",:[]{}"), 1));
  const auto digits = word.substr(word.starts_with('-') ? 1 : 0);
  if (digits == "NaN" || digits == "Infinity") {
    json += "null";
  } else if (digits.size() > kSafeDigits && digits.find_first_not_of("0123456789") == digits.npos) {
    json.append(word.substr(0, kDigitsOfAFloat)).append(".0");
  } else {
    json += word;
  }
  rest.remove_prefix(word.size());
}

std::string mended(std::string_view rest) {
  std::string json;
  for (bool in_string = false; !rest.empty();) {
    if (rest.front() == '\\') {
      mend_escape(rest, json);
    } else if (in_string || rest.front() == '"') {
      in_string ^= rest.front() == '"';
      json += rest.front();
      rest.remove_prefix(1);
    } else {
      mend_word(rest, json);
    }
  }
  return json;
}

/// The first sentence of simdjson's message, without its code.
std::string_view explain(simdjson::error_code error) {
  std::string_view message = simdjson::error_message(error);
  if (const size_t colon = message.find(": "); colon != message.npos)
    message.remove_prefix(colon + 2);
  return message.substr(0, message.find('.'));
}

}  // namespace

JsonParser::JsonParser() {
  if (parser_.allocate(0, kMaxRowDepth + 1) != simdjson::SUCCESS) throw std::bad_alloc();
}

simdjson::dom::element JsonParser::parse(std::string_view json) {
  simdjson::dom::element parsed;
  if (parser_.parse(json.data(), json.size()).get(parsed) == simdjson::SUCCESS) return parsed;
  const auto error = parser_.parse(mended(json)).get(parsed);
  if (error == simdjson::SUCCESS) return parsed;
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  if (error == simdjson::DEPTH_ERROR) {
    throw BadRow(fmt::format("lists and objects nest more than {} deep", kMaxRowDepth),
                 "correct or remove the row");
  }
  throw BadRow(fmt::format("this is not valid JSON: {:.40} ({})",
                           json.substr(0, json.find_first_of("\r\n")), explain(error)),
               "correct or remove the row");
}

Json to_json(simdjson::dom::element element) {
  using Type = simdjson::dom::element_type;
  Json json;
  switch (element.type()) {
    case Type::ARRAY:
      json = Json::array();
      for (const auto item : simdjson::dom::array(element)) json.push_back(to_json(item));
      return json;
    case Type::OBJECT:
      // An object keeps its order, and so takes time with the square of its size.
      if (simdjson::dom::object(element).size() > kMostKeys) {
        throw BadRow(fmt::format("an object in this row has more than {} keys", kMostKeys),
                     "if the file is a table in one object, give it the suffix .json");
      }
      json = Json::object();
      for (const auto [key, value] : simdjson::dom::object(element)) json[key] = to_json(value);
      return json;
    case Type::STRING:
      return std::string_view(element);
    case Type::INT64:
      return int64_t(element);
    case Type::UINT64:
      return uint64_t(element);
    case Type::DOUBLE:
      return double(element);
    case Type::BOOL:
      return bool(element);
    default:
      return nullptr;
  }
}

}  // namespace ingot::data
