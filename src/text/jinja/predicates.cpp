// Jinja's tests: what may follow `is`.
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"

namespace ingot::text::jinja {
namespace {

using enum Operator;

template <bool (*kHolds)(const Value&)>
Value unary(const Value& value, const Arguments& arguments) {
  arguments.bind();
  return kHolds(value);
}

template <Operator kOperator>
Value binary(const Value& value, const Arguments& arguments) {
  return operate(kOperator, value, arguments.bind("other")[0]);
}

template <class T>
bool has_type(const Value& value) {
  return value.is<T>();
}

bool is_defined(const Value& value) { return !value.is<Undefined>(); }
bool is_true(const Value& value) { return value.is<bool>() && value.truth(); }
bool is_false(const Value& value) { return value.is<bool>() && !value.truth(); }
bool is_number(const Value& value) { return value.is_number(); }
bool is_mapping(const Value& value) { return value.dict() != nullptr; }
bool is_callable(const Value& value) { return value.is<Macro>() || value.is<Function>(); }
bool is_odd(const Value& value) { return operate(kModulo, value, Value::count(2)).number() == 1; }
bool is_even(const Value& value) { return operate(kModulo, value, Value::count(2)).number() == 0; }

bool is_iterable(const Value& value) {
  return value.is<String>() || value.list() || value.dict() || value.is<Undefined>();
}

bool is_sequence(const Value& value) {
  return is_iterable(value) && !(value.list() && value.list()->kind == List::Kind::kGenerator);
}

Value same_as(const Value& value, const Arguments& arguments) {
  const auto [other] = arguments.bind("other");
  if (value.list() || value.dict())
    return value.list() == other.list() && value.dict() == other.dict();
  return value.is<bool>() == other.is<bool>() && value.is<double>() == other.is<double>() &&
         equal(value, other);
}

Value divisible_by(const Value& value, const Arguments& arguments) {
  return operate(kModulo, value, arguments.bind("num")[0]).number() == 0;
}

constexpr NamedBuiltin kTests[] = {
    {"defined", unary<is_defined>},
    {"undefined", unary<has_type<Undefined>>},
    {"none", unary<has_type<None>>},
    {"boolean", unary<has_type<bool>>},
    {"true", unary<is_true>},
    {"false", unary<is_false>},
    {"integer", unary<has_type<int64_t>>},
    {"float", unary<has_type<double>>},
    {"number", unary<is_number>},
    {"string", unary<has_type<String>>},
    {"mapping", unary<is_mapping>},
    {"iterable", unary<is_iterable>},
    {"sequence", unary<is_sequence>},
    {"callable", unary<is_callable>},
    {"odd", unary<is_odd>},
    {"even", unary<is_even>},
    {"divisibleby", divisible_by},
    {"sameas", same_as},
    {"in", binary<kIn>},
    {"==", binary<kEqual>},
    {"eq", binary<kEqual>},
    {"equalto", binary<kEqual>},
    {"!=", binary<kNotEqual>},
    {"ne", binary<kNotEqual>},
    {"<", binary<kLess>},
    {"lt", binary<kLess>},
    {"lessthan", binary<kLess>},
    {"<=", binary<kLessOrEqual>},
    {"le", binary<kLessOrEqual>},
    {">", binary<kGreater>},
    {"gt", binary<kGreater>},
    {"greaterthan", binary<kGreater>},
    {">=", binary<kGreaterOrEqual>},
    {"ge", binary<kGreaterOrEqual>},
};

}  // namespace

Builtin find_test(std::string_view name) { return find_in(kTests, name); }

}  // namespace ingot::text::jinja
