#include "text/chat_template.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "text/jinja/builtins.h"
#include "text/jinja/from_json.h"
#include "text/jinja/print.h"

namespace ingot::text {
namespace {

using jinja::Value;

constexpr std::string_view kClock = "strftime_now";
/// Tokens must not change from day to day. Llama 3's templates print this one when there is no
/// clock.
constexpr std::string_view kFixedDay = "2024-07-26";

Value as_string(const Value& text) { return text; }

Value as_parts(const Value& text) {
  return Value::list_of({Value::dict_of(
      {{Value::borrowed("type"), Value::borrowed("text")}, {Value::borrowed("text"), text}})});
}

bool is_text_part(const Value& part) {
  return field_of(part, "text").is<jinja::String>() &&
         jinja::equal(field_of(part, "type"), Value::borrowed("text"));
}

bool is_name(std::string_view word) {
  const auto is_part = [](unsigned char c) { return std::isalnum(c) || c == '_'; };
  return !word.empty() && !std::isdigit(static_cast<unsigned char>(word[0])) &&
         std::ranges::all_of(word, is_part);
}

/// Without those that each call sets, or that no template can name.
Json usable(const Json& variables) {
  Json kept = Json::object();
  for (const auto& [name, value] : variables.items()) {
    if (is_name(name) && name != "messages" && name != "add_generation_prompt") kept[name] = value;
  }
  return kept;
}

Value read_variable(std::string_view name, const Json& json) {
  if (json.is_null()) return jinja::Undefined{name};
  try {
    const Value value = jinja::from_json(json);
    return name == kClock ? jinja::strftime_at(std::string(jinja::to_string(value).text())) : value;
  } catch (const jinja::Error& error) {
    throw InputError({.key = fmt::format("data.chat_variables.{}", name),
                      .cause = error.what(),
                      .fix = "correct the value, or leave it out"});
  }
}

jinja::Variables all_variables(const std::map<std::string, std::string>& tokens,
                               const Json& given) {
  jinja::Variables variables{{"tools", jinja::None{}},
                             {"documents", jinja::None{}},
                             {kClock, jinja::strftime_at(std::string(kFixedDay))}};
  for (const auto& [name, token] : tokens) variables.emplace_back(name, Value::borrowed(token));
  for (const auto& [name, json] : given.get_ref<const Json::object_t&>()) {
    variables.emplace_back(name, read_variable(name, json));
  }
  return variables;
}

}  // namespace

Value field_of(const Value& message, std::string_view name) {
  const Value* field =
      message.dict() ? find(message.dict()->entries, Value::borrowed(name)) : nullptr;
  return field ? *field : Value();
}

bool has_role(const Value& message, std::string_view role) {
  return jinja::equal(field_of(message, "role"), Value::borrowed(role));
}

Value with_field(const Value& message, std::string_view name, Value value) {
  jinja::Entries entries = message.dict()->entries;
  assign(entries, Value::borrowed(name), std::move(value));
  return Value::dict_of(std::move(entries));
}

Value make_message(std::string_view role, Value content) {
  return Value::dict_of({{Value::borrowed("role"), Value::borrowed(role)},
                         {Value::borrowed("content"), std::move(content)}});
}

ChatTemplate::ChatTemplate(std::string source, std::map<std::string, std::string> tokens,
                           const Json& variables)
    : source_(std::move(source)),
      tokens_(std::move(tokens)),
      given_(usable(variables)),
      template_(source_),
      variables_(all_variables(tokens_, given_)),
      reads_strings_(reads(as_string)),
      reads_parts_(reads(as_parts)) {}

bool ChatTemplate::reads(Value (*form)(const Value&)) const {
  // A printed list would show these backslashes doubled.
  constexpr std::string_view kQuestion = "1\\2";
  constexpr std::string_view kAnswer = "3\\4";
  try {
    const auto text = render_as_given({make_message("user", form(Value::borrowed(kQuestion))),
                                       make_message("assistant", form(Value::borrowed(kAnswer)))},
                                      jinja::None{}, false)
                          .text;
    return text.find(kQuestion) != std::string::npos && text.find(kAnswer) != std::string::npos;
  } catch (const jinja::Error&) {
    return false;
  }
}

Value ChatTemplate::adapted(const Value& message) const {
  if (reads_strings_ == reads_parts_) return message;
  const Value content = field_of(message, "content");
  if (reads_parts_ && content.is<jinja::String>()) {
    return with_field(message, "content", as_parts(content));
  }
  if (reads_strings_ && content.list() &&
      std::ranges::all_of(content.list()->items, is_text_part)) {
    std::string text;
    for (const auto& part : content.list()->items) text += field_of(part, "text").text();
    return with_field(message, "content", Value::owned(std::move(text)));
  }
  return message;
}

jinja::Rendering ChatTemplate::render(const jinja::Items& messages, const Value& tools,
                                      bool add_generation_prompt) const {
  jinja::Items readable;
  readable.reserve(messages.size());
  for (const auto& message : messages) readable.push_back(adapted(message));
  return render_as_given(std::move(readable), tools, add_generation_prompt);
}

jinja::Rendering ChatTemplate::render_as_given(jinja::Items messages, const Value& tools,
                                               bool add_generation_prompt) const {
  jinja::Variables variables = variables_;
  variables.emplace_back("messages", Value::list_of(std::move(messages)));
  variables.emplace_back("add_generation_prompt", add_generation_prompt);
  if (!tools.is_nothing()) variables.emplace_back("tools", tools);
  return template_.render(variables, [](const Value& item) { return has_role(item, "assistant"); });
}

std::string_view ChatTemplate::text_of(std::string_view variable) const {
  std::string_view text;
  for (const auto& [name, value] : variables_) {
    if (name == variable) text = value.is<jinja::String>() ? value.text() : "";
  }
  return text;
}

std::string ChatTemplate::standalone_source() const {
  std::string tags;
  for (const auto& [name, json] : given_.items()) {
    if (name == kClock && !json.is_null()) continue;  // a saved model goes by the clock
    std::string value = json.is_null() ? "left_undefined" : jinja::repr(jinja::from_json(json));
    // A caller may still choose, except where transformers gives a value of its own.
    if (name == "tools" || name == "documents") {
      value = fmt::format("{} or {}", name, value);
    } else if (!name.ends_with("_token") && name != kClock) {
      value = fmt::format("{} | default({})", name, value);
    }
    tags += fmt::format("{{% set {} = {} %}}\n", name, value);
  }
  return tags + source_;
}

std::string ChatTemplate::identity() const {
  return json_line(Json::array({source_, tokens_, given_, kFixedDay}));
}

}  // namespace ingot::text
