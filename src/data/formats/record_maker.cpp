#include "data/formats/record_maker.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "base/unicode.h"
#include "data/formats/json_parser.h"

namespace ingot::data {
namespace {

constexpr auto kEmpty = Record::State::kEmpty;

std::string excerpt(const Json& value) {
  return fmt::format("{:.40}", value.dump(-1, ' ', false, Json::error_handler_t::replace));
}

std::string_view text_of(const Cell& cell, const std::string& name) {
  if (const auto* text = std::get_if<std::string_view>(&cell)) return *text;
  const auto& value = std::get<Json>(cell);
  if (value.is_null()) return "";
  throw BadRow(fmt::format("the field \"{}\" holds {}, not text", name, excerpt(value)),
               value.is_array()
                   ? "if that is a chat, name it as data.messages_field; else make it a string"
                   : "make it a string, or name a field that is one");
}

/// Whether Python's `strip` takes the character at `offset`.
bool is_space(std::string_view text, size_t offset) {
  utf8proc_int32_t code_point = 0;
  utf8proc_iterate(reinterpret_cast<const uint8_t*>(&text[offset]),
                   static_cast<utf8proc_ssize_t>(text.size() - offset), &code_point);
  const auto* property = utf8proc_get_property(code_point);
  return property->category == UTF8PROC_CATEGORY_ZS ||
         property->bidi_class == UTF8PROC_BIDI_CLASS_WS ||
         property->bidi_class == UTF8PROC_BIDI_CLASS_B ||
         property->bidi_class == UTF8PROC_BIDI_CLASS_S;
}

std::string_view stripped(std::string_view text) {
  while (!text.empty() && is_space(text, 0)) text.remove_prefix(character_length(text, 0));
  while (!text.empty()) {
    const size_t last = character_start(text, text.size() - 1);
    if (!is_space(text, last)) break;
    text = text.substr(0, last);
  }
  return text;
}

/// A string is taken to hold JSON.
Json value_of(Cell& cell, const std::string& name) {
  const auto* text = std::get_if<std::string_view>(&cell);
  if (text == nullptr) return std::move(std::get<Json>(cell));
  if (stripped(*text).empty()) return nullptr;
  try {
    return to_json(JsonParser().parse(*text));
  } catch (const BadRow& fault) {
    throw BadRow(fmt::format("in the field \"{}\", {}", name, fault.what()),
                 text->starts_with("[{'")
                     ? "this is how Python prints a list; write it with json.dumps"
                     : "write a JSON list there");
  }
}

std::string role_of_speaker(const std::string& speaker) {
  constexpr std::pair<std::string_view, const char*> kRoles[] = {
      {"human", "user"},       {"user", "user"},           {"system", "system"},
      {"gpt", "assistant"},    {"chatgpt", "assistant"},   {"bing", "assistant"},
      {"bard", "assistant"},   {"assistant", "assistant"}, {"model", "assistant"},
      {"observation", "tool"},
  };
  for (const auto& [name, role] : kRoles) {
    if (spells(speaker, name)) return role;
  }
  return speaker;
}

Json message_of(Json turn, size_t number) {
  const auto broken = [&](std::string_view fault) {
    return BadRow(fmt::format("message {} of this chat {}", number, fault),
                  R"(write it as {"role": "user", "content": "..."}, or with "from" and "value")");
  };
  if (!turn.is_object()) throw broken(fmt::format("is {}, not an object", excerpt(turn)));
  // A table gives each message the keys of all, as nulls, which a template would take for present.
  Json message = {{"role", nullptr}, {"content", nullptr}};
  const bool is_share_gpt = !turn.contains("role") || turn["role"].is_null();
  for (auto& [key, value] : turn.get_ref<Json::object_t&>()) {
    if (value.is_null()) continue;
    if (key == (is_share_gpt ? "from" : "role") && value.is_string()) {
      message["role"] = role_of_speaker(value.get<std::string>());
    } else {
      message[is_share_gpt && key == "value" ? "content" : key] = std::move(value);
    }
  }
  if (!message["role"].is_string()) throw broken("has no role");
  const Json& content = message["content"];
  if (content.is_null() && !message.contains("tool_calls")) throw broken("has no content");
  if (content.is_number() || content.is_boolean()) {
    throw broken(fmt::format("holds {}, not text", excerpt(content)));
  }
  return message;
}

/// `datasets` stores a Sequence of objects as an object of lists. Anything else stays as it is.
Json as_list_of_objects(Json value) {
  if (!value.is_object() || value.empty()) return value;
  const size_t length = value.front().size();
  const auto fits = [&](const Json& list) { return list.is_array() && list.size() == length; };
  if (!std::all_of(value.begin(), value.end(), fits)) return value;
  Json list = Json::array();
  for (auto& [key, items] : value.get_ref<Json::object_t&>()) {
    for (size_t index = 0; index < length; ++index) list[index][key] = std::move(items[index]);
  }
  return list;
}

void require_list(const Json& value, const std::string& name, std::string_view of) {
  if (value.is_array() || value.is_null()) return;
  throw BadRow(fmt::format("the field \"{}\" holds {}, not a list of {}", name, excerpt(value), of),
               "correct or remove the row");
}

void fill_chat(const Fields& fields, Cells& cells, Record& record) {
  Json turns = as_list_of_objects(value_of(cells[0], fields.names[0]));
  require_list(turns, fields.names[0], "messages");
  if (turns.empty()) record.state = kEmpty;
  for (Json& turn : turns) {
    record.messages.push_back(message_of(std::move(turn), record.messages.size() + 1));
  }
  Json tools = value_of(cells[1], fields.names[1]);
  require_list(tools, fields.names[1], "tools");
  if (!tools.empty()) record.tools = std::move(tools);
}

/// A prompt and a completion that are both lists of messages, as TRL has them.
bool fill_pair_of_lists(const Cells& cells, Record& record) {
  const auto* prompt = std::get_if<Json>(&cells[0]);
  const auto* response = std::get_if<Json>(&cells[1]);
  if (prompt == nullptr || response == nullptr || !prompt->is_array() || !response->is_array())
    return false;
  if (response->empty()) record.state = kEmpty;
  for (const Json* turns : {prompt, response}) {
    for (const Json& turn : *turns) {
      Json message = message_of(turn, record.messages.size() + 1);
      if (turns == prompt && message["role"] == "assistant") message["weight"] = 0;
      record.messages.push_back(std::move(message));
    }
  }
  return true;
}

void fill_pair(const Fields& fields, const ReadOptions& options, const Cells& cells,
               Record& record) {
  if (options.system) record.messages.push_back({{"role", "system"}, {"content", *options.system}});
  if (fill_pair_of_lists(cells, record)) return;
  const auto turn = [&](size_t index) {
    // A table turns a column of whole-number answers into integers.
    const auto* value = std::get_if<Json>(&cells[index]);
    if (value != nullptr && value->is_number_integer()) return value->dump();
    return std::string(stripped(text_of(cells[index], fields.names[index])));
  };
  const auto prompt = turn(0);
  const auto response = turn(1);
  if (response.empty()) {
    record.state = kEmpty;
    return;
  }
  record.messages.push_back({{"role", "user"}, {"content", prompt}});
  record.messages.push_back({{"role", "assistant"}, {"content", response}});
}

template <class Number>
void read_numbers(Cell& cell, const std::string& name, Number most, std::vector<Number>& numbers) {
  const Json list = value_of(cell, name);
  require_list(list, name, "integers");
  numbers.clear();
  for (const Json& item : list) {
    const int64_t number = item.is_number_integer()         ? item.get<int64_t>()
                           : item.is_boolean() && most == 1 ? item.get<bool>()
                                                            : -1;
    if (number < 0 || number > most) {
      throw BadRow(fmt::format("the field \"{}\" holds {}, not an integer from 0 to {}", name,
                               excerpt(item), most),
                   "correct or remove the row");
    }
    numbers.push_back(static_cast<Number>(number));
  }
}

}  // namespace

void RecordMaker::fill(const Fields& fields, const ReadOptions& options, Cells cells,
                       Record& record) {
  if (fields.content == Content::kText) {
    record.text = text_of(cells[0], fields.names[0]);
    if (record.text.empty()) record.state = kEmpty;
  } else if (fields.content == Content::kTokens) {
    fill_tokens(fields, cells, record);
  } else if (fields.is_pair) {
    fill_pair(fields, options, cells, record);
  } else {
    fill_chat(fields, cells, record);
  }
}

void RecordMaker::fill_tokens(const Fields& fields, Cells& cells, Record& record) {
  read_numbers(cells[0], fields.names[0], std::numeric_limits<int32_t>::max(), ids_);
  read_numbers(cells[1], fields.names[1], uint8_t{1}, counts_);
  if (!counts_.empty() && counts_.size() != ids_.size()) {
    throw BadRow(fmt::format("this row has {} {}, but its {} has {} entries", ids_.size(),
                             fields.names[0], fields.names[1], counts_.size()),
                 "give them the same length");
  }
  record.ids = ids_;
  record.counts = counts_;
  if (ids_.empty()) record.state = kEmpty;
}

}  // namespace ingot::data
