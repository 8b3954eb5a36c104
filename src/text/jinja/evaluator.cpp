#include "text/jinja/evaluator.h"

#include "text/jinja/access.h"
#include "text/jinja/print.h"

namespace ingot::text::jinja {
namespace {

using enum Node::Kind;

bool is_plain_string(const Value& value) {
  return value.is<String>() && !value.get<String>()->markup;
}

}  // namespace

Value Evaluator::evaluate(const Node& node) {
  const Level level(depth_, kMaxRecursion, "macro calls and their tags");
  line_ = node.line;
  spend(1);
  const auto& parts = node.children;
  switch (node.kind) {
    case kVariable:
      return variable(node);
    case kList:
    case kTuple:
    case kDict:
      return collection(node);
    case kAttribute:
    case kSubscript:
    case kSlice:
      return member(node);
    case kCall:
      return call(node);
    case kNamespace:
      return &namespaces_.emplace_front(Namespace{entries_of(arguments(node))});
    case kFilter:
    case kTest:
      return call_builtin(node);
    case kNot:
      return !evaluate(parts[0]).truth();
    case kAnd:
    case kOr:
      return junction(node);
    case kComparison:
      return comparison(node);
    case kArithmetic:
      return arithmetic(node);
    case kConditional:
      if (evaluate(parts[1]).truth()) return evaluate(parts[0]);
      return parts.size() > 2 ? evaluate(parts[2]) : Value();
    case kCapture:
      return capture(parts[0]);
    default:
      return node.value;
  }
}

Value Evaluator::variable(const Node& node) const {
  if (const Value* value = scopes_.find(node.name)) return *value;
  if (const Builtin function = find_function(node.name)) return Function{function};
  return Undefined{node.name};
}

Value Evaluator::collection(const Node& node) {
  Items items;
  items.reserve(node.children.size());
  for (const auto& child : node.children) items.push_back(evaluate(child));
  if (node.kind == kList) return Value::list_of(std::move(items));
  if (node.kind == kTuple) return Value::list_of(std::move(items), List::Kind::kTuple);
  Entries entries;
  for (size_t i = 0; i < items.size(); i += 2) assign(entries, items[i], items[i + 1]);
  return Value::dict_of(std::move(entries));
}

Value Evaluator::member(const Node& node) {
  const auto& parts = node.children;
  const Value object = evaluate(parts[0]);
  if (node.kind == kSlice) {
    const Value start = evaluate(parts[1]);
    const Value stop = evaluate(parts[2]);
    return slice(object, start, stop, evaluate(parts[3]));
  }
  Value found = node.kind == kAttribute ? attribute(object, node.name)
                                        : subscript(object, evaluate(parts[1]));
  if (found.is<Undefined>()) found = Undefined{node.name};
  return found;
}

Value Evaluator::junction(const Node& node) {
  Value value;
  for (const auto& operand : node.children) {
    value = evaluate(operand);
    if (value.truth() == (node.kind == kOr)) break;
  }
  return value;
}

Value Evaluator::comparison(const Node& node) {
  Value left = evaluate(node.children[0]);
  for (size_t i = 0; i < node.operators.size(); ++i) {
    Value right = evaluate(node.children[i + 1]);
    if (!operate(node.operators[i], left, right).truth()) return false;
    left = std::move(right);
  }
  return true;
}

Value Evaluator::arithmetic(const Node& node) {
  Value result = evaluate(node.children[0]);
  // A run of strings is joined in one buffer, which then stands for `result`.
  std::optional<std::string> joined;
  for (size_t i = 0; i < node.operators.size(); ++i) {
    const Operator op = node.operators[i];
    const Value operand = evaluate(node.children[i + 1]);
    const bool adds_text =
        op == Operator::kAdd && is_plain_string(result) && is_plain_string(operand);
    if (adds_text || op == Operator::kConcatenate) {
      if (!joined) print(result, joined.emplace());
      print(operand, *joined);
    } else {
      if (joined) result = Value::owned(*std::exchange(joined, std::nullopt));
      result = operate(op, result, operand);
    }
  }
  return joined ? Value::owned(std::move(*joined)) : result;
}

Arguments Evaluator::arguments(const Node& node) {
  Arguments given;
  for (const auto& argument : std::span(node.children).subspan(1)) {
    if (argument.kind == kKeyword) {
      given.named.emplace_back(Value::borrowed(argument.name), evaluate(argument.children[0]));
    } else if (argument.kind == kSpread) {
      const auto list = iterate(evaluate(argument.children[0]));
      spend(kStepsPerItem * list->items.size());
      given.positional.insert(given.positional.end(), list->items.begin(), list->items.end());
    } else if (argument.kind == kSpreadNamed) {
      for (const auto& pair : pairs_of(evaluate(argument.children[0]))) {
        given.named.emplace_back(pair.list()->items[0], pair.list()->items[1]);
      }
    } else {
      given.positional.push_back(evaluate(argument));
    }
  }
  line_ = node.line;
  return given;
}

Value Evaluator::call_builtin(const Node& node) {
  if (!node.builtin) node.refuse_builtin();
  const Value subject = evaluate(node.children[0]);
  return node.builtin(subject, arguments(node));
}

Value Evaluator::call(const Node& node) {
  const Node& callee = node.children[0];
  Value function;
  if (callee.kind == kAttribute) {
    const Value object = evaluate(callee.children[0]);
    if (const Builtin method = find_method(object, callee.name))
      return method(object, arguments(node));
    function = attribute(object, callee.name);
    if (function.is<Undefined>()) {
      throw Error(object.describe() + " has no method '" + std::string(callee.name) + "'");
    }
  } else {
    function = evaluate(callee);
  }
  if (const auto* macro = function.get<Macro>()) return call_macro(*macro, arguments(node));
  const auto* builtin = function.get<Function>();
  if (!builtin) function.refuse("a function");
  return builtin->call(builtin->self ? builtin->self->items[0] : Value(), arguments(node));
}

Value Evaluator::call_macro(const Macro& macro, const Arguments& given) {
  const Node& definition = *macro.definition;
  if (scopes_.serial(macro.scope) != macro.serial) {
    throw Error("the macro '" + std::string(definition.name) + "' is called after its block ended");
  }
  const auto parameters = std::span(definition.children).first(definition.children.size() - 1);
  std::vector<std::string_view> names;
  for (const auto& parameter : parameters) names.push_back(parameter.name);
  Items values(names.size());
  given.bind_to(names, values);

  const Scopes::Entry scope(scopes_, macro.scope);
  for (size_t i = 0; i < names.size(); ++i) {
    const bool is_given =
        i < given.positional.size() || find(given.named, Value::borrowed(names[i]));
    scopes_.set(names[i], is_given ? std::move(values[i]) : evaluate(parameters[i].children[0]));
  }
  return capture(definition.children.back());
}

}  // namespace ingot::text::jinja
