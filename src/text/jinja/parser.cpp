// Reads tags. The expressions in them are left to ExpressionParser.
#include <algorithm>
#include <utility>

#include "text/jinja/expression_parser.h"
#include "text/jinja/limits.h"

namespace ingot::text::jinja {
namespace {

using enum Node::Kind;

class TagParser {
 public:
  explicit TagParser(ExpressionParser& in) : in_(in) {}

  /// Reads up to a tag that starts with one of `ends`, and leaves that word next. With no ends, it
  /// reads to the end of the template.
  Node block(std::initializer_list<std::string_view> ends) {
    const Level level(depth_, kMaxNesting, "tags");
    Node node = in_.make(kBlock);
    while (in_.peek().kind != Token::Kind::kEnd) {
      if (in_.accept("{{")) {
        node.add(in_.tuple());
        in_.expect("}}");
      } else if (!in_.accept("{%")) {
        node.add(in_.constant(Value::borrowed(in_.take(Token::Kind::kText))));
      } else if (std::ranges::any_of(ends, [&](auto end) { return in_.sees(end); })) {
        return node;
      } else {
        node.add(tag());
        in_.expect("%}");
      }
    }
    if (ends.size() > 0) in_.refuse("'" + std::string(*std::rbegin(ends)) + "'");
    return node;
  }

 private:
  Node tag() {
    const std::string name(in_.take(Token::Kind::kName));
    if (name == "if") return if_tag();
    if (name == "for") return for_tag();
    if (name == "set") return set_tag();
    if (name == "macro") return macro_tag();
    if (name == "with") return with_tag();
    if (name == "filter") return captured("endfilter", /*has_filter=*/true);
    if (name == "generation") return in_.make(kGeneration, enclosed("endgeneration"));
    if (name == "break" || name == "continue") {
      if (!in_loop_) throw Error("'" + name + "' is outside a loop");
      return in_.make(name == "break" ? kBreak : kContinue);
    }
    if (name.starts_with("end") || name == "else" || name == "elif") {
      throw Error("'" + name + "' does not belong to the tag that is open");
    }
    throw Error("the tag '" + name + "' is not supported");
  }

  /// The rest of an opening tag, and the block after it.
  Node body(std::initializer_list<std::string_view> ends, bool in_loop) {
    in_.accept(":");
    in_.expect("%}");
    const bool outer = std::exchange(in_loop_, in_loop);
    Node node = block(ends);
    in_loop_ = outer;
    return node;
  }

  /// A body with its closing word, which no `break` can leave.
  Node enclosed(std::string_view end) {
    Node node = body({end}, /*in_loop=*/false);
    in_.expect(end);
    return node;
  }

  Node if_tag() {
    Node node = in_.make(kIf);
    do {
      node.add(in_.tuple(&ExpressionParser::disjunction));
      node.add(body({"elif", "else", "endif"}, in_loop_));
    } while (in_.accept("elif"));
    if (in_.accept("else")) node.add(body({"endif"}, in_loop_));
    in_.expect("endif");
    return node;
  }

  Node for_tag() {
    Node node = in_.make(kFor, in_.tuple(&ExpressionParser::target));
    node.name = in_.keep("loop");
    in_.expect("in");
    node.add(in_.tuple(&ExpressionParser::disjunction));
    std::optional<Node> condition;
    if (in_.accept("if")) condition = in_.expression();
    if (in_.sees("recursive")) throw Error("a 'recursive' loop is not supported");
    node.add(body({"else", "endfor"}, /*in_loop=*/true));
    node.add(in_.accept("else") ? body({"endfor"}, in_loop_) : in_.make(kBlock));
    in_.expect("endfor");
    if (condition) node.add(std::move(*condition));
    return node;
  }

  Node set_tag() {
    Node node = in_.make(kSet, in_.tuple(&ExpressionParser::target));
    node.add(in_.accept("=") ? in_.tuple() : captured("endset", in_.accept("|")));
    return node;
  }

  /// Any filters, then a body: an expression for the body's text, filtered.
  Node captured(std::string_view end, bool has_filter) {
    std::vector<Node> filters;
    for (; has_filter; has_filter = in_.accept("|"))
      filters.push_back(in_.filter(in_.make(kCapture)));
    Node node = in_.make(kCapture, enclosed(end));
    for (auto& filter : filters) {
      // The subject is known only now. It goes in last, to be measured, and then to the front.
      filter.add(std::move(node));
      filter.children.front() = std::move(filter.children.back());
      filter.children.pop_back();
      node = std::move(filter);
    }
    return node;
  }

  Node with_tag() {
    Node targets = in_.make(kTuple);
    Node values = in_.make(kTuple);
    while (!in_.sees("%}")) {
      if (!targets.children.empty()) in_.expect(",");
      targets.add(in_.target());
      in_.expect("=");
      values.add(in_.expression());
    }
    Node set = in_.make(kSet, std::move(targets));
    set.add(std::move(values));
    Node both = in_.make(kBlock, std::move(set));
    both.add(body({"endwith"}, in_loop_));
    in_.expect("endwith");
    return in_.make(kScope, std::move(both));
  }

  Node macro_tag() {
    Node node = in_.make(kMacro);
    node.name = in_.take(Token::Kind::kName);
    in_.expect("(");
    while (!in_.accept(")")) {
      const auto name = in_.take(Token::Kind::kName);
      node.add(
          in_.make(kKeyword, in_.accept("=") ? in_.expression() : in_.constant(Undefined{name})));
      node.children.back().name = name;
      if (!in_.sees(")")) in_.expect(",");
    }
    node.add(enclosed("endmacro"));
    return node;
  }

  ExpressionParser& in_;
  int depth_ = 0;
  bool in_loop_ = false;
};

/// As in Jinja, an unknown name under a condition is an error only once it is reached.
void check_builtins(const Node& node) {
  if (node.kind == kIf || node.kind == kConditional) return;
  if ((node.kind == kFilter || node.kind == kTest) && !node.builtin) node.refuse_builtin();
  for (const auto& child : node.children) check_builtins(child);
}

}  // namespace

void Node::refuse_builtin() const {
  throw Error(std::string(kind == kTest ? "the test '" : "the filter '") + std::string(name) +
                  "' is not supported",
              line);
}

Syntax parse(std::string_view source) {
  Syntax syntax{};
  ExpressionParser in(lex(source), syntax.texts);
  try {
    syntax.root = TagParser(in).block({});
  } catch (const Error& error) {
    throw Error(error.what(), in.peek().line);
  }
  check_builtins(syntax.root);
  return syntax;
}

}  // namespace ingot::text::jinja
