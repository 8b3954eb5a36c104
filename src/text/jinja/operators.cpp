#include "text/jinja/operators.h"

#include <algorithm>
#include <cmath>

#include "text/jinja/limits.h"
#include "text/jinja/print.h"
#include "text/jinja/strings.h"

namespace ingot::text::jinja {
namespace {

using enum Operator;

bool contains(const Value& whole, const Value& part) {
  if (whole.is<String>()) return search(whole.text(), part.text()) != std::string_view::npos;
  if (const auto* dict = whole.dict()) return find(dict->entries, part) != nullptr;
  if (whole.is<Undefined>()) return false;
  if (!whole.list()) whole.refuse("a string, a list or a mapping after 'in'");
  return std::ranges::any_of(whole.list()->items, [&](auto& item) { return equal(item, part); });
}

Value add_strings(const String& a, const String& b) {
  const bool markup = a.markup || b.markup;
  std::string text;
  for (const auto* part : {&a, &b}) {
    append(text, markup && !part->markup ? escape_html(part->text) : part->text);
  }
  String sum = *Value::owned(std::move(text)).get<String>();
  sum.markup = markup;
  return sum;
}

Value add_lists(const List& a, const List& b) {
  Items items = a.items;
  items.insert(items.end(), b.items.begin(), b.items.end());
  return Value::list_of(std::move(items), a.kind);
}

Value repeat(const Value& sequence, int64_t times) {
  if (sequence.is<String>()) {
    std::string text;
    for (int64_t i = 0; i < times; ++i) append(text, sequence.text());
    return Value::owned(std::move(text));
  }
  const Items& once = sequence.list()->items;
  Items items;
  for (int64_t i = 0; i < times; ++i) {
    spend(kStepsPerItem * (1 + once.size()));
    items.insert(items.end(), once.begin(), once.end());
  }
  return Value::list_of(std::move(items), sequence.list()->kind);
}

int64_t on_integers(Operator op, int64_t a, int64_t b) {
  int64_t result = 1;
  bool overflows = false;
  if (op == kAdd) {
    overflows = __builtin_add_overflow(a, b, &result);
  } else if (op == kSubtract) {
    overflows = __builtin_sub_overflow(a, b, &result);
  } else if (op == kMultiply) {
    overflows = __builtin_mul_overflow(a, b, &result);
  } else if (op == kPower) {
    for (; b > 0; --b, spend(1)) result = on_integers(kMultiply, result, a);
  } else if (b == -1) {
    result = op == kModulo ? 0 : on_integers(kSubtract, 0, a);
  } else {
    const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
    result = op == kModulo ? a % b + (rounded_up ? b : 0) : a / b - (rounded_up ? 1 : 0);
  }
  if (overflows) throw Error("an integer does not fit 64 bits");
  return result;
}

double on_floats(Operator op, double a, double b) {
  if (op == kAdd) return a + b;
  if (op == kSubtract) return a - b;
  if (op == kMultiply) return a * b;
  if (op == kDivide) return a / b;
  if (op == kPower) return std::pow(a, b);
  double rest = std::fmod(a, b);
  if (rest != 0 && (rest < 0) != (b < 0)) rest += b;
  return op == kModulo ? rest : std::round((a - rest) / b);
}

Value on_numbers(Operator op, const Value& a, const Value& b) {
  const bool divides = op == kDivide || op == kFloorDivide || op == kModulo;
  if (divides && !b.truth()) throw Error("division by zero");
  const bool stays_whole = op != kDivide && (op != kPower || b.number() >= 0);
  if (stays_whole && a.is_integer() && b.is_integer()) {
    return on_integers(op, a.integer(), b.integer());
  }
  return on_floats(op, a.number(), b.number());
}

Value calculate(Operator op, const Value& a, const Value& b) {
  if (a.is_number() && b.is_number()) return on_numbers(op, a, b);
  if (op == kAdd) {
    if (a.is<String>() && b.is<String>()) return add_strings(*a.get<String>(), *b.get<String>());
    if (a.list() && b.list()) return add_lists(*a.list(), *b.list());
    throw Error("cannot add " + a.describe() + " and " + b.describe());
  }
  if (op == kMultiply && (a.is<String>() || a.list())) return repeat(a, b.integer());
  if (op == kMultiply && (b.is<String>() || b.list())) return repeat(b, a.integer());
  if (op == kModulo && a.is<String>()) {
    const bool is_tuple = b.list() && b.list()->kind == List::Kind::kTuple;
    return Value::owned(format_percent(a.text(), is_tuple ? b.list()->items : Items{b}));
  }
  (a.is_number() ? b : a).refuse("a number");
}

}  // namespace

Value operate(Operator op, const Value& a, const Value& b) {
  switch (op) {
    case kEqual:
      return equal(a, b);
    case kNotEqual:
      return !equal(a, b);
    case kLess:
      return less(a, b);
    case kLessOrEqual:
      return less(a, b) || equal(a, b);
    case kGreater:
      return less(b, a);
    case kGreaterOrEqual:
      return less(b, a) || equal(a, b);
    case kIn:
      return contains(b, a);
    case kNotIn:
      return !contains(b, a);
    default:
      return calculate(op, a, b);
  }
}

bool less(const Value& a, const Value& b) {
  if (a.is<String>() && b.is<String>()) {
    spend_bytes(std::min(a.text().size(), b.text().size()));
    return a.text() < b.text();
  }
  spend(1);
  if (a.is_integer() && b.is_integer()) return a.integer() < b.integer();
  if (a.is_number() && b.is_number()) {
    // Sorting needs an order, which NaN does not have.
    if (std::isunordered(a.number(), b.number())) throw Error("cannot compare NaN");
    return a.number() < b.number();
  }
  if (!a.list() || !b.list())
    throw Error("cannot compare " + a.describe() + " and " + b.describe());
  const Items& left = a.list()->items;
  const Items& right = b.list()->items;
  const auto [x, y] = std::ranges::mismatch(left, right, equal);
  return y != right.end() && (x == left.end() || less(*x, *y));
}

}  // namespace ingot::text::jinja
