#pragma once

#include "text/jinja/value.h"

// Python's operators. Integers have 64 bits, and overflow is an Error.
namespace ingot::text::jinja {

enum class Operator {
  kEqual,
  kNotEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kIn,
  kNotIn,
  kAdd,
  kSubtract,
  kConcatenate,
  kMultiply,
  kDivide,
  kFloorDivide,
  kModulo,
  kPower,
};

Value operate(Operator op, const Value& a, const Value& b);

bool less(const Value& a, const Value& b);

}  // namespace ingot::text::jinja
