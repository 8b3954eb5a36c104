#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot::text::jinja {

struct Token {
  enum class Kind {
    kText,  // between tags
    kName,
    kString,  // with its escapes resolved
    kInteger,
    kFloat,
    kSymbol,  // an operator, a bracket, or one of {{ }} {% %}
    kEnd,
  };
  Kind kind;
  std::string text;
  int line;
};

/// The tokens of a template, the last of them kEnd. Comments are gone, and white space is treated
/// as with Jinja's trim_blocks and lstrip_blocks.
std::vector<Token> lex(std::string_view source);

}  // namespace ingot::text::jinja
