#pragma once

#include <optional>

#include "text/jinja/lexer.h"
#include "text/jinja/syntax.h"

namespace ingot::text::jinja {

/// A cursor on tokens that reads expressions, with Jinja's precedence.
class ExpressionParser {
 public:
  /// Nodes view `texts`.
  ExpressionParser(std::vector<Token> tokens, std::set<std::string, std::less<>>& texts)
      : tokens_(std::move(tokens)), texts_(texts) {}

  const Token& peek(size_t ahead = 0) const;
  /// Whether a name or a symbol is next. `accept` and `expect` also move past it.
  bool sees(std::string_view word, size_t ahead = 0) const;
  bool accept(std::string_view word);
  void expect(std::string_view word);
  /// Moves past a token of this kind, and gives its text.
  std::string_view take(Token::Kind kind);
  [[noreturn]] void refuse(std::string_view wanted) const;

  /// A view that lasts as long as the nodes.
  std::string_view keep(std::string text) { return *texts_.insert(std::move(text)).first; }
  /// A node on the current line.
  Node make(Node::Kind kind) const { return {.kind = kind, .line = peek().line}; }
  Node make(Node::Kind kind, Node first_child) const;
  Node constant(Value value) const;

  Node expression();
  /// Without `a if b else c`, for where an `if` may follow.
  Node disjunction();
  /// What `item` reads, or a tuple if there are commas.
  Node tuple(Node (ExpressionParser::*item)() = &ExpressionParser::expression);
  /// A variable, an attribute of one, or a tuple of them in brackets: what is assigned to.
  Node target();
  /// A filter's name and arguments.
  Node filter(Node subject);

 private:
  Node junction(Node::Kind kind, std::string_view word, Node (ExpressionParser::*operand)());
  Node conjunction();
  Node negation();
  Node comparison() { return operation(0); }
  Node operation(int precedence);
  std::optional<Operator> accept_operator(int precedence);
  Node signed_operand();
  Node filtered(Node node);
  Node test(Node subject);
  Node postfix(Node node);
  Node subscript(Node object);
  Node primary();
  Node literal();
  Node with_arguments(Node node);
  /// Calls `read` for each item of a list with commas, and moves past `end`.
  void each_until(std::string_view end, const std::function<void()>& read);

  std::vector<Token> tokens_;
  std::set<std::string, std::less<>>& texts_;
  size_t next_ = 0;
  int depth_ = 0;
};

}  // namespace ingot::text::jinja
