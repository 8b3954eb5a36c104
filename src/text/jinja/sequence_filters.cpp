#include <algorithm>
#include <charconv>

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/limits.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"

namespace ingot::text::jinja {
namespace {

Value generator(Items items) { return Value::list_of(std::move(items), List::Kind::kGenerator); }

Items items_of(const Value& sequence) {
  const auto list = iterate(sequence);
  spend(list->items.size());
  return list->items;
}

/// Follows an `attribute` argument such as "function.name" or 0. Without one, the item itself.
Value follow(Value item, const Value& path) {
  if (path.is_nothing()) return item;
  if (!path.is<String>()) return subscript(item, path);
  for (const auto part : split(path.text(), ".", -1)) {
    int64_t index = 0;
    const auto [end, error] = std::from_chars(part.data(), part.data() + part.size(), index);
    const bool is_index = error == std::errc() && end == part.data() + part.size();
    item = subscript(item, is_index ? Value(index) : Value::borrowed(part));
  }
  return item;
}

/// Each item after the key that it is compared by.
Entries keyed(const Items& items, const Value& path, const Value& case_sensitive) {
  Entries entries;
  for (const auto& item : items) {
    Value key = follow(item, path);
    if (key.is<String>() && !case_sensitive.truth()) key = Value::owned(lower(key.text()));
    entries.emplace_back(std::move(key), item);
  }
  return entries;
}

Items sorted(Entries entries, bool descending) {
  std::ranges::stable_sort(entries, [&](const auto& a, const auto& b) {
    // Equal keys need no order, so that items which all lack the attribute stay as they are.
    if (equal(a.first, b.first)) return false;
    return descending ? less(b.first, a.first) : less(a.first, b.first);
  });
  Items items;
  for (auto& entry : entries) items.push_back(std::move(entry.second));
  return items;
}

Value sort(const Value& value, const Arguments& arguments) {
  const auto [reverse, case_sensitive, path] =
      arguments.bind("reverse", "case_sensitive", "attribute");
  return Value::list_of(sorted(keyed(items_of(value), path, case_sensitive), reverse.truth()));
}

Value dictsort(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, by, reverse] = arguments.bind("case_sensitive", "by", "reverse");
  const Value side = Value::count(optional_text(by) == "value" ? 1 : 0);
  return Value::list_of(sorted(keyed(pairs_of(value), side, case_sensitive), reverse.truth()));
}

template <bool kLargest>
Value extreme(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, path] = arguments.bind("case_sensitive", "attribute");
  const Items items = sorted(keyed(items_of(value), path, case_sensitive), kLargest);
  return items.empty() ? Value() : items.front();
}

Value unique(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, path] = arguments.bind("case_sensitive", "attribute");
  Entries seen;
  Items items;
  for (const auto& entry : keyed(items_of(value), path, case_sensitive)) {
    if (find(seen, entry.first)) continue;
    seen.push_back(entry);
    items.push_back(entry.second);
  }
  return generator(std::move(items));
}

/// The filter or test that the first of `arguments` names, which is taken off them.
Builtin take_builtin(Arguments& arguments, Builtin (*lookup)(std::string_view), const char* kind) {
  if (arguments.positional.empty()) throw Error(std::string("expected the name of a ") + kind);
  const Value name = arguments.positional.front();
  arguments.positional.erase(arguments.positional.begin());
  const Builtin builtin = lookup(name.text());
  if (!builtin) throw Error(std::string("unknown ") + kind + " " + repr(name));
  return builtin;
}

Value map(const Value& value, const Arguments& arguments) {
  // map('map', 'map', ...) recurses once for each argument.
  if (arguments.size() > size_t{kMaxNesting}) throw Error("too many arguments");
  Items items = value.truth() ? items_of(value) : Items();
  if (arguments.positional.empty()) {
    const auto [path, fallback] = arguments.bind("attribute", "default");
    for (auto& item : items) {
      item = follow(item, path);
      if (item.is<Undefined>() && !fallback.is_nothing()) item = fallback;
    }
  } else {
    spend(arguments.size());
    Arguments rest = arguments;
    const Builtin filter = take_builtin(rest, find_filter, "filter");
    for (auto& item : items) item = filter(item, rest);
  }
  return generator(std::move(items));
}

template <bool kKeeps, bool kByAttribute>
Value select(const Value& value, const Arguments& arguments) {
  Arguments rest = arguments;
  Value path;
  if (kByAttribute) {
    if (rest.positional.empty()) throw Error("expected the name of an attribute");
    path = rest.positional.front();
    rest.positional.erase(rest.positional.begin());
  }
  const Builtin test = rest.positional.empty() ? nullptr : take_builtin(rest, find_test, "test");
  Items items = value.truth() ? items_of(value) : Items();
  std::erase_if(items, [&](const Value& item) {
    const Value subject = follow(item, path);
    return (test ? test(subject, rest) : subject).truth() != kKeeps;
  });
  return generator(std::move(items));
}

Value join(const Value& value, const Arguments& arguments) {
  const auto [separator, path] = arguments.bind("d", "attribute");
  const Items items = items_of(value);
  std::string out;
  for (const auto& item : items) {
    if (&item != items.data()) print(separator, out);
    print(follow(item, path), out);
  }
  return Value::owned(std::move(out));
}

Value sum(const Value& value, const Arguments& arguments) {
  const auto [path, start] = arguments.bind("attribute", "start");
  Value total = start.is<Undefined>() ? Value::count(0) : start;
  for (const auto& item : items_of(value))
    total = operate(Operator::kAdd, total, follow(item, path));
  return total;
}

Value reverse(const Value& value, const Arguments& arguments) {
  arguments.bind();
  if (value.is<String>()) return slice(value, None{}, None{}, int64_t{-1});
  Items items = items_of(value);
  std::ranges::reverse(items);
  return generator(std::move(items));
}

template <int64_t kIndex>
Value item_at(const Value& value, const Arguments& arguments) {
  arguments.bind();
  return subscript(value.is<String>() ? value : Value(iterate(value)), kIndex);
}

Value count(const Value& value, const Arguments& arguments) {
  arguments.bind();
  return Value::count(length(value));
}

Value list(const Value& value, const Arguments& arguments) {
  arguments.bind();
  return Value::list_of(items_of(value));
}

Value pairs(const Value& value, const Arguments& arguments) {
  arguments.bind();
  return generator(value.is<Undefined>() ? Items() : pairs_of(value));
}

constexpr NamedBuiltin kFilters[] = {
    {"count", count},
    {"dictsort", dictsort},
    {"first", item_at<0>},
    {"items", pairs},
    {"join", join},
    {"last", item_at<-1>},
    {"length", count},
    {"list", list},
    {"map", map},
    {"max", extreme<true>},
    {"min", extreme<false>},
    {"reject", select<false, false>},
    {"rejectattr", select<false, true>},
    {"reverse", reverse},
    {"select", select<true, false>},
    {"selectattr", select<true, true>},
    {"sort", sort},
    {"sum", sum},
    {"unique", unique},
};

}  // namespace

Builtin find_sequence_filter(std::string_view name) { return find_in(kFilters, name); }

}  // namespace ingot::text::jinja
