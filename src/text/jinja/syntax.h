#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "text/jinja/operators.h"
#include "text/jinja/value.h"

namespace ingot::text::jinja {

/// A tag or an expression. Each kind lists its children.
struct Node {
  enum class Kind {
    kConstant,     // none; has `value`
    kVariable,     // none; has `name`
    kList,         // items
    kTuple,        // items
    kDict,         // key, value, key, value ...
    kAttribute,    // object; has `name`
    kSubscript,    // object, key
    kSlice,        // object, start, stop, step
    kCall,         // callee, arguments ...
    kNamespace,    // callee, arguments ...
    kFilter,       // subject, arguments ...; has `name`, and `builtin` if that is known
    kTest,         // the same
    kKeyword,      // value: an argument or a parameter's default; has `name`
    kSpread,       // list: the arguments in *list
    kSpreadNamed,  // mapping: those in **mapping
    kNot,          // operand
    kAnd,          // operands
    kOr,           // operands
    kComparison,   // operands, with `operators` between them
    kArithmetic,   // the same, applied from the left
    kConditional,  // value, condition, [other value]
    kCapture,      // block: the text that it prints

    kBlock,       // tags, and expressions to print
    kIf,          // condition, block, condition, block ..., [block]
    kFor,         // target, sequence, block, else block, [condition]; `name` is "loop"
    kSet,         // target, value
    kScope,       // block, whose variables end with it
    kMacro,       // a kKeyword for each parameter, block; has `name`
    kGeneration,  // block
    kBreak,
    kContinue,
  };

  Kind kind;
  int line;
  int height = 1;
  std::string_view name;
  Value value;
  Builtin builtin = nullptr;
  std::vector<Operator> operators;
  std::vector<Node> children;

  /// Refuses a tree that is higher than kMaxNesting.
  void add(Node child);
  /// For a filter or a test with an unknown name.
  [[noreturn]] void refuse_builtin() const;
};

struct Syntax {
  /// The text that nodes view. Each is here once, so names are equal only if their addresses are.
  std::set<std::string, std::less<>> texts;
  Node root;
};

/// Throws an Error that names what is wrong or not supported.
Syntax parse(std::string_view source);

}  // namespace ingot::text::jinja
