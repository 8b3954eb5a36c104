#include "text/jinja/access.h"

#include <algorithm>

#include "text/jinja/builtins.h"
#include "text/jinja/limits.h"
#include "text/jinja/print.h"
#include "text/jinja/strings.h"

namespace ingot::text::jinja {
namespace {

Value loop_attribute(const Loop& loop, std::string_view name) {
  const Items& items = loop.list->items;
  const size_t left = items.size() - loop.index;
  if (name == "first") return loop.index == 0;
  if (name == "last") return left == 1;
  if (name == "index0") return Value::count(loop.index);
  if (name == "index") return Value::count(loop.index + 1);
  if (name == "length") return Value::count(items.size());
  if (name == "revindex") return Value::count(left);
  if (name == "revindex0") return Value::count(left - 1);
  if (name == "previtem" && loop.index > 0) return items[loop.index - 1];
  if (name == "nextitem" && left > 1) return items[loop.index + 1];
  if (name == "depth" || name == "depth0") return Value::count(name == "depth" ? 1 : 0);
  return {};
}

const Value* find_entry(const Value& object, const Value& key) {
  if (const auto* dict = object.dict()) return find(dict->entries, key);
  if (const auto* space = object.get<Namespace*>()) return find((*space)->entries, key);
  if (object.is<Undefined>()) throw Error("cannot take " + repr(key) + " of " + object.describe());
  return nullptr;
}

/// The byte at which a character starts.
size_t offset_of(std::string_view text, int64_t character) {
  spend(character / 8);
  size_t offset = 0;
  for (; character > 0; --character) offset += first_character(text.substr(offset)).size();
  return offset;
}

Value characters(const Value& string, int64_t first, int64_t count) {
  const auto rest = string.text().substr(offset_of(string.text(), first));
  return string.substring(rest.substr(0, offset_of(rest, count)));
}

}  // namespace

Value attribute(const Value& object, std::string_view name) {
  if (const Builtin method = find_method(object, name)) return Value::bound(method, object);
  if (const auto* loop = object.get<Loop>()) return loop_attribute(*loop, name);
  const Value* entry = find_entry(object, Value::borrowed(name));
  return entry ? *entry : Value();
}

Value subscript(const Value& object, const Value& key) {
  if (const Value* entry = find_entry(object, key)) return *entry;
  if (key.is<String>()) return attribute(object, key.text());
  if (!key.is_integer() || !(object.list() || object.is<String>())) return {};
  const auto size = static_cast<int64_t>(length(object));
  const int64_t index = key.integer() + (key.integer() < 0 ? size : 0);
  if (index < 0 || index >= size) return {};
  return object.list() ? object.list()->items[index] : characters(object, index, 1);
}

Value slice(const Value& object, const Value& start, const Value& stop, const Value& step) {
  if (!object.list() && !object.is<String>()) object.refuse("a string or a list to slice");
  const auto size = static_cast<int64_t>(length(object));
  const int64_t stride = step.is<None>() ? 1 : std::clamp(step.integer(), -size - 1, size + 1);
  if (stride == 0) throw Error("a slice cannot have the step 0");
  const int64_t low = stride > 0 ? 0 : -1;
  const int64_t high = low + size;
  const auto place = [&](const Value& bound, int64_t otherwise) {
    if (bound.is<None>()) return otherwise;
    return std::clamp(bound.integer() + (bound.integer() < 0 ? size : 0), low, high);
  };
  const int64_t first = place(start, stride > 0 ? low : high);
  const int64_t end = place(stop, stride > 0 ? high : low);
  if (object.is<String>() && stride == 1) {
    return characters(object, first, std::max<int64_t>(0, end - first));
  }

  const auto all = iterate(object);
  Items items;
  for (int64_t i = first; stride > 0 ? i < end : i > end; i += stride) {
    items.push_back(all->items[i]);
  }
  if (object.list()) return Value::list_of(std::move(items), all->kind);
  std::string text;
  for (const auto& character : items) append(text, character.text());
  return Value::owned(std::move(text));
}

std::shared_ptr<const List> iterate(const Value& object) {
  if (const auto* list = object.get<std::shared_ptr<const List>>()) return *list;
  Items items;
  if (const auto* dict = object.dict()) {
    for (const auto& entry : dict->entries) items.push_back(entry.first);
  } else if (object.is<String>()) {
    spend(kStepsPerItem * length(object));
    for (auto rest = object.text(); !rest.empty(); rest.remove_prefix(items.back().text().size())) {
      items.push_back(object.substring(first_character(rest)));
    }
  } else if (!object.is<Undefined>()) {
    object.refuse("something to loop over");
  }
  return iterate(Value::list_of(std::move(items)));
}

size_t length(const Value& object) {
  if (object.is<String>()) return count_characters(object.text());
  if (const auto* dict = object.dict()) return dict->entries.size();
  if (const auto* list = object.list()) return list->items.size();
  if (!object.is<Undefined>()) object.refuse("something with a length");
  return 0;
}

Items pairs_of(const Value& mapping) {
  if (!mapping.dict()) mapping.refuse("a mapping");
  Items pairs;
  for (const auto& [key, value] : mapping.dict()->entries) {
    pairs.push_back(Value::list_of({key, value}, List::Kind::kTuple));
  }
  return pairs;
}

}  // namespace ingot::text::jinja
