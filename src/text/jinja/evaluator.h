#pragma once

#include <forward_list>

#include "text/jinja/builtins.h"
#include "text/jinja/scopes.h"
#include "text/jinja/syntax.h"
#include "text/jinja/template.h"

namespace ingot::text::jinja {

/// One rendering. template.cpp runs the tags, and evaluator.cpp the expressions.
class Evaluator {
 public:
  explicit Evaluator(const Watch& watch) : watch_(watch) {}

  Rendering render(const Syntax& syntax, const Variables& variables) &&;

 private:
  enum class Flow { kOn, kBreak, kContinue };

  Flow run(const Node& node);
  Flow run_if(const Node& node);
  Flow run_for(const Node& node);
  Flow run_pass(const Node& block, const Value& item);
  void run_generation(const Node& node);
  void store(const Node& target, Value value);
  /// The text that a block prints, which does not go to the output.
  Value capture(const Node& block);

  Value evaluate(const Node& node);
  Value variable(const Node& node) const;
  Value collection(const Node& node);
  Value member(const Node& node);
  Value junction(const Node& node);
  Value comparison(const Node& node);
  Value arithmetic(const Node& node);
  Value call(const Node& node);
  Value call_macro(const Macro& macro, const Arguments& given);
  Value call_builtin(const Node& node);
  /// Of a call, a filter or a test.
  Arguments arguments(const Node& node);

  const Watch& watch_;
  Scopes scopes_;
  std::forward_list<Namespace> namespaces_;
  Rendering out_;
  bool capturing_ = false;
  bool lost_generation_ = false;
  int depth_ = 0;
  int line_ = 0;
};

}  // namespace ingot::text::jinja
