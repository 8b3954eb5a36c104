#include "text/jinja/value.h"

#include <algorithm>

#include "text/jinja/limits.h"

namespace ingot::text::jinja {
namespace {

int depth_of(const Value& value) {
  if (const auto* list = value.list()) return list->depth;
  if (const auto* dict = value.dict()) return dict->depth;
  if (const auto* loop = value.get<Loop>()) return loop->list->depth;
  if (const auto* function = value.get<Function>())
    return function->self ? function->self->depth : 0;
  return 0;
}

/// Values are printed, compared and destroyed by recursion, which this bounds.
int one_deeper(int depth) {
  if (depth >= kMaxNesting) Level::refuse(kMaxNesting, "lists and mappings");
  return depth + 1;
}

bool same_entries(const Entries& a, const Entries& b) {
  return a.size() == b.size() && std::ranges::all_of(a, [&](const auto& entry) {
           const Value* other = find(b, entry.first);
           return other && equal(entry.second, *other);
         });
}

}  // namespace

Value Value::owned(std::string text) {
  auto owner = std::make_shared<const std::string>(std::move(text));
  const std::string_view view = *owner;
  return String{view, std::move(owner)};
}

Value Value::list_of(Items items, List::Kind kind) {
  spend(kStepsPerItem * (1 + items.size()));
  int depth = 0;
  for (const auto& item : items) depth = std::max(depth, depth_of(item));
  return std::make_shared<const List>(List{std::move(items), kind, one_deeper(depth)});
}

Value Value::dict_of(Entries entries) {
  spend(kStepsPerItem * (1 + entries.size()));
  int depth = 0;
  for (const auto& [key, value] : entries)
    depth = std::max({depth, depth_of(key), depth_of(value)});
  return std::make_shared<const Dict>(Dict{std::move(entries), one_deeper(depth)});
}

Value Value::bound(Builtin method, Value self) {
  const Value holder = list_of({std::move(self)});
  return Function{method, *holder.get<std::shared_ptr<const List>>()};
}

bool Value::truth() const {
  if (const auto* flag = get<bool>()) return *flag;
  if (const auto* string = get<String>()) return !string->text.empty();
  if (is_number()) return number() != 0;
  if (list()) return !list()->items.empty() || list()->kind == List::Kind::kGenerator;
  if (dict()) return !dict()->entries.empty();
  return !is_nothing();
}

int64_t Value::integer() const {
  if (!is_integer()) refuse("an integer");
  return is<bool>() ? *get<bool>() : *get<int64_t>();
}

double Value::number() const {
  if (!is_number()) refuse("a number");
  return is<double>() ? *get<double>() : static_cast<double>(integer());
}

std::string_view Value::text() const {
  if (!is<String>()) refuse("a string");
  return get<String>()->text;
}

Value Value::substring(std::string_view part) const {
  return String{part, get<String>()->owner, get<String>()->markup};
}

std::string Value::describe() const {
  if (const auto* undefined = get<Undefined>()) {
    if (undefined->name.empty()) return "an undefined value";
    return "undefined '" + std::string(undefined->name) + "'";
  }
  if (is<None>()) return "none";
  if (is<bool>()) return "a boolean";
  if (is<int64_t>()) return "an integer";
  if (is<double>()) return "a float";
  if (is<String>()) return "a string";
  if (list()) return "a list";
  if (dict()) return "a mapping";
  if (is<Namespace*>()) return "a namespace";
  return is<Loop>() ? "a loop" : "a function";
}

void Value::refuse(std::string_view wanted) const {
  throw Error("expected " + std::string(wanted) + ", not " + describe());
}

bool equal(const Value& a, const Value& b) {
  if (const auto* left = a.get<String>()) {
    const auto* right = b.get<String>();
    const bool same_size = right && left->text.size() == right->text.size();
    spend_bytes(same_size ? left->text.size() : 0);
    return same_size && left->text == right->text;
  }
  spend(1);
  if (a.is_integer() && b.is_integer()) return a.integer() == b.integer();
  if (a.is_number() && b.is_number()) return a.number() == b.number();
  if (a.list() && b.list()) {
    return a.list()->kind == b.list()->kind &&
           std::ranges::equal(a.list()->items, b.list()->items, equal);
  }
  if (a.dict() && b.dict()) return same_entries(a.dict()->entries, b.dict()->entries);
  if (a.is<Namespace*>() && b.is<Namespace*>()) return *a.get<Namespace*>() == *b.get<Namespace*>();
  return (a.is<None>() && b.is<None>()) || (a.is<Undefined>() && b.is<Undefined>());
}

const Value* find(const Entries& entries, const Value& key) {
  for (const auto& entry : entries) {
    if (equal(entry.first, key)) return &entry.second;
  }
  return nullptr;
}

void assign(Entries& entries, Value key, Value value) {
  for (auto& entry : entries) {
    if (equal(entry.first, key)) {
      entry.second = std::move(value);
      return;
    }
  }
  entries.emplace_back(std::move(key), std::move(value));
}

}  // namespace ingot::text::jinja
