#include "text/jinja/template.h"

#include "text/jinja/access.h"
#include "text/jinja/evaluator.h"
#include "text/jinja/print.h"

namespace ingot::text::jinja {
namespace {

using enum Node::Kind;

/// A span ends after those within it, and takes their place.
void add_span(std::vector<Span>& spans, Span span) {
  while (!spans.empty() && spans.back().begin >= span.begin) spans.pop_back();
  if (span.end > span.begin) spans.push_back(span);
}

}  // namespace

Template::Template(std::string_view source)
    : syntax_(std::make_shared<const Syntax>(parse(source))) {}

Rendering Template::render(const Variables& variables, const Watch& watch) const {
  return Evaluator(watch).render(*syntax_, variables);
}

Rendering Evaluator::render(const Syntax& syntax, const Variables& variables) && {
  const Budget budget;
  for (const auto& [name, value] : variables) {
    if (const auto used = syntax.texts.find(name); used != syntax.texts.end()) {
      scopes_.set(*used, value);
    }
  }
  try {
    run(syntax.root);
  } catch (const Error& error) {
    throw Error(error.what(), line_);
  }
  if (lost_generation_) out_.generated.clear();
  return std::move(out_);
}

Evaluator::Flow Evaluator::run(const Node& node) {
  const Level level(depth_, kMaxRecursion, "macro calls and their tags");
  line_ = node.line;
  spend(1);
  switch (node.kind) {
    case kBlock:
      for (const auto& child : node.children) {
        if (const Flow flow = run(child); flow != Flow::kOn) return flow;
      }
      break;
    case kIf:
      return run_if(node);
    case kFor:
      return run_for(node);
    case kBreak:
      return Flow::kBreak;
    case kContinue:
      return Flow::kContinue;
    case kScope: {
      const Scopes::Entry scope(scopes_);
      return run(node.children[0]);
    }
    case kSet:
      store(node.children[0], evaluate(node.children[1]));
      break;
    case kMacro:
      scopes_.set(node.name,
                  Macro{&node, scopes_.innermost(), scopes_.serial(scopes_.innermost())});
      break;
    case kGeneration:
      run_generation(node);
      break;
    default:
      print(evaluate(node), out_.text);
  }
  return Flow::kOn;
}

Evaluator::Flow Evaluator::run_if(const Node& node) {
  const auto& parts = node.children;
  for (size_t i = 0; i < parts.size(); i += 2) {
    if (i + 1 == parts.size()) return run(parts[i]);
    if (evaluate(parts[i]).truth()) return run(parts[i + 1]);
  }
  return Flow::kOn;
}

Evaluator::Flow Evaluator::run_for(const Node& node) {
  const Node& target = node.children[0];
  auto list = iterate(evaluate(node.children[1]));
  if (node.children.size() > 4) {
    Items kept;
    for (const auto& item : list->items) {
      const Scopes::Entry scope(scopes_);
      store(target, item);
      if (evaluate(node.children[4]).truth()) kept.push_back(item);
    }
    list = iterate(Value::list_of(std::move(kept)));
  }
  if (list->items.empty()) {
    const Scopes::Entry scope(scopes_);
    return run(node.children[3]);
  }
  for (size_t i = 0; i < list->items.size(); ++i) {
    const Scopes::Entry scope(scopes_);
    store(target, list->items[i]);
    scopes_.set(node.name, Loop{list, i});
    if (run_pass(node.children[2], list->items[i]) == Flow::kBreak) break;
  }
  return Flow::kOn;
}

Evaluator::Flow Evaluator::run_pass(const Node& block, const Value& item) {
  const size_t begin = out_.text.size();
  const Flow flow = run(block);
  if (watch_ && !capturing_ && watch_(item)) add_span(out_.watched, {begin, out_.text.size()});
  return flow;
}

void Evaluator::run_generation(const Node& node) {
  const Scopes::Entry scope(scopes_);
  const size_t begin = out_.text.size();
  run(node.children[0]);
  if (capturing_) {
    lost_generation_ = true;
  } else {
    add_span(out_.generated, {begin, out_.text.size()});
  }
}

void Evaluator::store(const Node& target, Value value) {
  if (target.kind == kVariable) return scopes_.set(target.name, std::move(value));
  if (target.kind == kAttribute) {
    const Value object = variable(target.children[0]);
    const auto* space = object.get<Namespace*>();
    if (!space) object.refuse("a namespace to assign to");
    return assign((*space)->entries, Value::borrowed(target.name), std::move(value));
  }
  const auto list = iterate(value);
  if (list->items.size() != target.children.size()) {
    throw Error("cannot unpack " + std::to_string(list->items.size()) + " values into " +
                std::to_string(target.children.size()));
  }
  for (size_t i = 0; i < list->items.size(); ++i) store(target.children[i], list->items[i]);
}

Value Evaluator::capture(const Node& block) {
  const Scopes::Entry scope(scopes_);
  std::string outer_text = std::exchange(out_.text, "");
  const bool outer_capturing = std::exchange(capturing_, true);
  run(block);
  capturing_ = outer_capturing;
  return Value::owned(std::exchange(out_.text, std::move(outer_text)));
}

}  // namespace ingot::text::jinja
