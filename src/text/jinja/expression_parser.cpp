#include "text/jinja/expression_parser.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "text/jinja/builtins.h"
#include "text/jinja/limits.h"

namespace ingot::text::jinja {
namespace {

using enum Node::Kind;
using enum Operator;

struct Spelling {
  std::string_view word;
  Operator op;
  int precedence;
};

constexpr Spelling kOperators[] = {
    {"==", kEqual, 0},       {"!=", kNotEqual, 0}, {"<", kLess, 0},
    {"<=", kLessOrEqual, 0}, {">", kGreater, 0},   {">=", kGreaterOrEqual, 0},
    {"in", kIn, 0},          {"+", kAdd, 1},       {"-", kSubtract, 1},
    {"~", kConcatenate, 2},  {"*", kMultiply, 3},  {"/", kDivide, 3},
    {"//", kFloorDivide, 3}, {"%", kModulo, 3},    {"**", kPower, 4}};
constexpr int kOperandPrecedence = 5;
constexpr std::string_view kNested = "tags and expressions";

}  // namespace

void Node::add(Node child) {
  height = std::max(height, child.height + 1);
  if (height > kMaxNesting) Level::refuse(kMaxNesting, kNested);
  children.push_back(std::move(child));
}

const Token& ExpressionParser::peek(size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

bool ExpressionParser::sees(std::string_view word, size_t ahead) const {
  const Token& token = peek(ahead);
  return (token.kind == Token::Kind::kName || token.kind == Token::Kind::kSymbol) &&
         token.text == word;
}

bool ExpressionParser::accept(std::string_view word) {
  if (!sees(word)) return false;
  ++next_;
  return true;
}

void ExpressionParser::expect(std::string_view word) {
  if (!accept(word)) refuse("'" + std::string(word) + "'");
}

std::string_view ExpressionParser::take(Token::Kind kind) {
  if (peek().kind != kind) refuse(kind == Token::Kind::kName ? "a name" : "a value");
  return keep(tokens_[next_++].text);
}

void ExpressionParser::refuse(std::string_view wanted) const {
  const bool at_end = peek().kind == Token::Kind::kEnd;
  throw Error("expected " + std::string(wanted) + ", not " +
              (at_end ? "the end of the template" : "'" + peek().text + "'"));
}

Node ExpressionParser::make(Node::Kind kind, Node first_child) const {
  Node node = make(kind);
  node.add(std::move(first_child));
  return node;
}

Node ExpressionParser::constant(Value value) const {
  Node node = make(kConstant);
  node.value = std::move(value);
  return node;
}

void ExpressionParser::each_until(std::string_view end, const std::function<void()>& read) {
  while (!accept(end)) {
    read();
    if (!sees(end) && !accept(",")) refuse("',' or '" + std::string(end) + "'");
  }
}

Node ExpressionParser::tuple(Node (ExpressionParser::*item)()) {
  Node first = (this->*item)();
  if (!sees(",")) return first;
  Node node = make(kTuple, std::move(first));
  while (accept(",") && !sees(")") && !sees("}}") && !sees("%}") && !sees("in")) {
    node.add((this->*item)());
  }
  return node;
}

Node ExpressionParser::target() {
  const Level level(depth_, kMaxNesting, kNested);
  if (accept("(")) {
    Node inner = tuple(&ExpressionParser::target);
    expect(")");
    return inner;
  }
  Node node = make(kVariable);
  node.name = take(Token::Kind::kName);
  if (!accept(".")) return node;
  node = make(kAttribute, std::move(node));
  node.name = take(Token::Kind::kName);
  return node;
}

Node ExpressionParser::expression() {
  const Level level(depth_, kMaxNesting, kNested);
  Node node = disjunction();
  while (accept("if")) {
    node = make(kConditional, std::move(node));
    node.add(disjunction());
    if (accept("else")) node.add(expression());
  }
  return node;
}

Node ExpressionParser::junction(Node::Kind kind, std::string_view word,
                                Node (ExpressionParser::*operand)()) {
  Node first = (this->*operand)();
  if (!sees(word)) return first;
  Node node = make(kind, std::move(first));
  while (accept(word)) node.add((this->*operand)());
  return node;
}

Node ExpressionParser::disjunction() { return junction(kOr, "or", &ExpressionParser::conjunction); }
Node ExpressionParser::conjunction() { return junction(kAnd, "and", &ExpressionParser::negation); }

Node ExpressionParser::negation() {
  if (!accept("not")) return comparison();
  const Level level(depth_, kMaxNesting, kNested);
  return make(kNot, negation());
}

std::optional<Operator> ExpressionParser::accept_operator(int precedence) {
  if (precedence == 0 && sees("not") && sees("in", 1)) {
    next_ += 2;
    return kNotIn;
  }
  for (const auto& spelling : kOperators) {
    if (spelling.precedence == precedence && accept(spelling.word)) return spelling.op;
  }
  return std::nullopt;
}

Node ExpressionParser::operation(int precedence) {
  if (precedence == kOperandPrecedence) return filtered(signed_operand());
  Node first = operation(precedence + 1);
  auto op = accept_operator(precedence);
  if (!op) return first;
  Node node = make(precedence == 0 ? kComparison : kArithmetic, std::move(first));
  for (; op; op = accept_operator(precedence)) {
    node.operators.push_back(*op);
    node.add(operation(precedence + 1));
  }
  return node;
}

Node ExpressionParser::signed_operand() {
  const bool negative = accept("-");
  if (!negative && !accept("+")) return postfix(primary());
  const Level level(depth_, kMaxNesting, kNested);
  Node node = make(kArithmetic, constant(Value::count(0)));
  node.operators = {negative ? kSubtract : kAdd};
  node.add(signed_operand());
  return node;
}

Node ExpressionParser::filtered(Node node) {
  while (true) {
    if (accept("|")) {
      node = filter(std::move(node));
    } else if (accept("is")) {
      node = accept("not") ? make(kNot, test(std::move(node))) : test(std::move(node));
    } else {
      return node;
    }
  }
}

Node ExpressionParser::filter(Node subject) {
  Node node = make(kFilter, std::move(subject));
  node.name = take(Token::Kind::kName);
  node.builtin = find_filter(node.name);
  return accept("(") ? with_arguments(std::move(node)) : std::move(node);
}

Node ExpressionParser::test(Node subject) {
  Node node = make(kTest, std::move(subject));
  node.name = take(Token::Kind::kName);
  node.builtin = find_test(node.name);
  if (accept("(")) return with_arguments(std::move(node));
  // One argument needs no brackets.
  const bool ends = peek().kind == Token::Kind::kSymbol ? !sees("[") && !sees("{")
                                                        : sees("else") || sees("or") || sees("and");
  if (!ends) node.add(postfix(primary()));
  return node;
}

Node ExpressionParser::with_arguments(Node node) {
  each_until(")", [&] {
    if (accept("*")) return node.add(make(kSpread, expression()));
    if (accept("**")) return node.add(make(kSpreadNamed, expression()));
    if (!sees("=", 1)) return node.add(expression());
    const auto name = take(Token::Kind::kName);
    expect("=");
    node.add(make(kKeyword, expression()));
    node.children.back().name = name;
  });
  return node;
}

Node ExpressionParser::postfix(Node node) {
  while (true) {
    if (accept("(")) {
      const bool is_namespace = node.kind == kVariable && node.name == "namespace";
      node = with_arguments(make(is_namespace ? kNamespace : kCall, std::move(node)));
    } else if (accept("[")) {
      node = subscript(std::move(node));
    } else if (!accept(".")) {
      return node;
    } else if (peek().kind == Token::Kind::kInteger) {
      node = make(kSubscript, std::move(node));
      node.add(literal());
    } else {
      node = make(kAttribute, std::move(node));
      node.name = take(Token::Kind::kName);
    }
  }
}

Node ExpressionParser::subscript(Node object) {
  const auto bound = [&] { return sees(":") || sees("]") ? constant(None{}) : expression(); };
  Node node = make(kSubscript, std::move(object));
  node.add(sees(":") ? bound() : expression());
  if (accept(":")) {
    node.kind = kSlice;
    node.add(bound());
    node.add(accept(":") ? bound() : constant(None{}));
  } else if (const auto* key = node.children.back().value.get<String>()) {
    node.name = key->text;
  }
  expect("]");
  return node;
}

Node ExpressionParser::primary() {
  Node node = make(kTuple);
  if (accept("(")) {
    if (!sees(")")) node = tuple();
    expect(")");
  } else if (accept("[")) {
    node.kind = kList;
    each_until("]", [&] { node.add(expression()); });
  } else if (accept("{")) {
    node.kind = kDict;
    each_until("}", [&] {
      node.add(expression());
      expect(":");
      node.add(expression());
    });
  } else {
    node = literal();
  }
  return node;
}

Node ExpressionParser::literal() {
  if (accept("true") || accept("True")) return constant(true);
  if (accept("false") || accept("False")) return constant(false);
  if (accept("none") || accept("None")) return constant(None{});
  const auto kind = peek().kind;
  if (kind == Token::Kind::kName) {
    Node node = make(kVariable);
    node.name = take(kind);
    return node;
  }
  if (kind == Token::Kind::kString) {
    std::string text;
    while (peek().kind == kind) text += tokens_[next_++].text;
    return constant(Value::borrowed(keep(std::move(text))));
  }
  if (kind == Token::Kind::kFloat)
    return constant(std::strtod(tokens_[next_++].text.c_str(), nullptr));
  const auto digits = take(Token::Kind::kInteger);
  int64_t number = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec != std::errc()) {
    throw Error("an integer does not fit 64 bits");
  }
  return constant(number);
}

}  // namespace ingot::text::jinja
