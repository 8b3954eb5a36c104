#pragma once

#include <map>
#include <string>

#include "base/json.h"
#include "text/jinja/template.h"

namespace ingot::text {

/// A field of a message; undefined if it has none.
jinja::Value field_of(const jinja::Value& message, std::string_view name);
bool has_role(const jinja::Value& message, std::string_view role);
/// The message with one field set.
jinja::Value with_field(const jinja::Value& message, std::string_view name, jinja::Value value);
/// {role, content}.
jinja::Value make_message(std::string_view role, jinja::Value content);

/// A template with its variables, called as apply_chat_template calls it. Throws jinja::Error.
class ChatTemplate {
 public:
  /// `variables` go over `tokens`, and a null is undefined.
  ChatTemplate(std::string source, std::map<std::string, std::string> tokens,
               const Json& variables);
  ChatTemplate(const ChatTemplate&) = delete;
  ChatTemplate& operator=(const ChatTemplate&) = delete;

  /// Watches the messages of the assistant. Content is first put in the form that the template
  /// reads: many take only strings, and a few only lists of parts.
  jinja::Rendering render(const jinja::Items& messages, const jinja::Value& tools,
                          bool add_generation_prompt) const;

  /// The text of a variable; "" if it is no string.
  std::string_view text_of(std::string_view variable) const;

  bool mentions(std::string_view word) const { return source_.find(word) != std::string::npos; }

  /// The source, after tags that set the variables.
  std::string standalone_source() const;
  /// All that a rendering depends on, besides the conversation.
  std::string identity() const;

 private:
  jinja::Rendering render_as_given(jinja::Items messages, const jinja::Value& tools,
                                   bool add_generation_prompt) const;
  /// Whether content in this form reaches the output as plain text.
  bool reads(jinja::Value (*form)(const jinja::Value& text)) const;
  jinja::Value adapted(const jinja::Value& message) const;

  std::string source_;
  std::map<std::string, std::string> tokens_;
  Json given_;
  jinja::Template template_;
  jinja::Variables variables_;  // views tokens_ and given_
  bool reads_strings_;
  bool reads_parts_;
};

}  // namespace ingot::text
