// Python's methods. Those that change their object are absent, as in transformers' sandbox.
#include <algorithm>
#include <charconv>

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/limits.h"
#include "text/jinja/print.h"

namespace ingot::text::jinja {
namespace {

constexpr size_t kNone = std::string_view::npos;

Value substrings(const Value& self, const std::vector<std::string_view>& parts) {
  Items items;
  items.reserve(parts.size());
  for (const auto part : parts) items.push_back(self.substring(part));
  return Value::list_of(std::move(items));
}

template <auto kStrip>
Value stripped(const Value& self, const Arguments& arguments) {
  return self.substring(kStrip(self.text(), optional_text(arguments.bind("chars")[0])));
}

template <auto kSplit>
Value pieces(const Value& self, const Arguments& arguments) {
  const auto [separator, limit] = arguments.bind("sep", "maxsplit");
  return substrings(self, kSplit(self.text(), optional_text(separator), integer_or(limit, -1)));
}

Value lines(const Value& self, const Arguments& arguments) {
  return substrings(self, split_lines(self.text(), arguments.bind("keepends")[0].truth()));
}

template <auto kConvert>
Value converted(const Value& self, const Arguments& arguments) {
  arguments.bind();
  return Value::owned(kConvert(self.text()));
}

std::string sentence_case(std::string_view text) { return capitalize(text); }

std::string title_case(std::string_view text) {
  return capitalize(text, [](char32_t code) { return !is_letter(code); });
}

template <auto kIsOfClass>
Value all_of_class(const Value& self, const Arguments& arguments) {
  arguments.bind();
  return self.truth() && std::ranges::all_of(iterate(self)->items, [](const Value& character) {
           return kIsOfClass(code_point(character.text()));
         });
}

template <bool kAtEnd>
bool has_affix(const Value& self, const Value& affix) {
  spend_bytes(affix.text().size());
  return kAtEnd ? self.text().ends_with(affix.text()) : self.text().starts_with(affix.text());
}

template <bool kAtEnd>
Value has_any_affix(const Value& self, const Arguments& arguments) {
  const auto [affixes] = arguments.bind("affix");
  if (!affixes.list()) return has_affix<kAtEnd>(self, affixes);
  return std::ranges::any_of(affixes.list()->items,
                             [&](const Value& affix) { return has_affix<kAtEnd>(self, affix); });
}

template <bool kAtEnd>
Value without_affix(const Value& self, const Arguments& arguments) {
  const auto [affix] = arguments.bind("affix");
  const size_t size = has_affix<kAtEnd>(self, affix) ? affix.text().size() : 0;
  return self.substring(self.text().substr(kAtEnd ? 0 : size, self.text().size() - size));
}

template <bool kLast>
Value position(const Value& self, const Arguments& arguments) {
  const auto [part, start, end] = arguments.bind("sub", "start", "end");
  const Value window =
      slice(self, start.is_nothing() ? None{} : start, end.is_nothing() ? None{} : end, None{});
  const auto text = window.text();
  const size_t at = kLast ? search_backwards(text, part.text()) : search(text, part.text());
  if (at == kNone) return int64_t{-1};
  const size_t skipped = std::to_address(text.begin()) - std::to_address(self.text().begin());
  return Value::count(count_characters(self.text().substr(0, skipped + at)));
}

Value occurrences(const Value& self, const Arguments& arguments) {
  const auto [part] = arguments.bind("value");
  if (self.is<String>()) return Value::count(split(self.text(), part.text(), -1).size() - 1);
  return Value::count(std::ranges::count_if(self.list()->items,
                                            [&](const Value& item) { return equal(item, part); }));
}

Value index(const Value& self, const Arguments& arguments) {
  if (self.is<String>()) {
    if (Value at = position<false>(self, arguments); at.integer() >= 0) return at;
  } else {
    const auto [wanted] = arguments.bind("value");
    for (size_t i = 0; i < self.list()->items.size(); ++i) {
      if (equal(self.list()->items[i], wanted)) return Value::count(i);
    }
  }
  throw Error("index() did not find the value");
}

Value replaced(const Value& self, const Arguments& arguments) {
  const auto [from, to, count] = arguments.bind("old", "new", "count");
  return Value::owned(replace(self.text(), from.text(), to.text(), integer_or(count, -1)));
}

Value join(const Value& self, const Arguments& arguments) {
  const auto list = iterate(arguments.bind("iterable")[0]);
  std::string out;
  for (const auto& item : list->items) {
    if (&item != list->items.data()) append(out, self.text());
    append(out, item.text());
  }
  return Value::owned(std::move(out));
}

/// The argument that "", "0" or "name" stands for between braces.
const Value& field_value(std::string_view field, const Arguments& arguments, size_t& next) {
  if (const Value* named = find(arguments.named, Value::borrowed(field))) return *named;
  size_t index = field.empty() ? next++ : kNone;
  const char* end = std::to_address(field.end());
  if (std::from_chars(std::to_address(field.begin()), end, index).ptr != end ||
      index >= arguments.positional.size()) {
    throw Error("format() cannot fill the field {" + std::string(field) + "}");
  }
  return arguments.positional[index];
}

Value format(const Value& self, const Arguments& arguments) {
  std::string out;
  size_t next = 0;
  auto rest = self.text();
  spend(rest.size() / 4);
  for (size_t at = 0; (at = rest.find_first_of("{}")) != kNone;) {
    append(out, rest.substr(0, at));
    rest.remove_prefix(at);
    if (rest.starts_with("{{") || rest.starts_with("}}")) {
      append(out, rest.substr(0, 1));
      rest.remove_prefix(2);
      continue;
    }
    const size_t close = rest.find('}');
    if (close == 0 || close == kNone) throw Error("format() has an unpaired brace");
    print(field_value(rest.substr(1, close - 1), arguments, next), out);
    rest.remove_prefix(close + 1);
  }
  append(out, rest);
  return Value::owned(std::move(out));
}

Value get(const Value& self, const Arguments& arguments) {
  const auto [key, fallback] = arguments.bind("key", "default");
  if (const Value* found = find(self.dict()->entries, key)) return *found;
  return arguments.size() < 2 ? None{} : fallback;
}

Value items(const Value& self, const Arguments& arguments) {
  arguments.bind();
  return Value::list_of(pairs_of(self));
}

Value keys(const Value& self, const Arguments& arguments) {
  arguments.bind();
  return iterate(self);
}

Value values(const Value& self, const Arguments& arguments) {
  arguments.bind();
  Items all;
  for (const auto& entry : self.dict()->entries) all.push_back(entry.second);
  return Value::list_of(std::move(all));
}

Value copy(const Value& self, const Arguments& arguments) {
  arguments.bind();
  return self;
}

Value cycle(const Value& self, const Arguments& arguments) {
  if (arguments.positional.empty()) throw Error("cycle() needs values");
  return arguments.positional[self.get<Loop>()->index % arguments.positional.size()];
}

constexpr NamedBuiltin kStringMethods[] = {
    {"strip", stripped<strip>},
    {"lstrip", stripped<lstrip>},
    {"rstrip", stripped<rstrip>},
    {"startswith", has_any_affix<false>},
    {"endswith", has_any_affix<true>},
    {"removeprefix", without_affix<false>},
    {"removesuffix", without_affix<true>},
    {"split", pieces<split>},
    {"rsplit", pieces<rsplit>},
    {"splitlines", lines},
    {"replace", replaced},
    {"join", join},
    {"format", format},
    {"find", position<false>},
    {"rfind", position<true>},
    {"index", index},
    {"count", occurrences},
    {"upper", converted<upper>},
    {"lower", converted<lower>},
    {"capitalize", converted<sentence_case>},
    {"title", converted<title_case>},
    {"isspace", all_of_class<is_space>},
    {"isdigit", all_of_class<is_digit>},
    {"isalpha", all_of_class<is_letter>},
};
constexpr NamedBuiltin kDictMethods[] = {
    {"get", get}, {"items", items}, {"keys", keys}, {"values", values}, {"copy", copy}};
constexpr NamedBuiltin kListMethods[] = {{"index", index}, {"count", occurrences}, {"copy", copy}};
constexpr NamedBuiltin kLoopMethods[] = {{"cycle", cycle}};

}  // namespace

Builtin find_method(const Value& object, std::string_view name) {
  if (object.dict()) return find_in(kDictMethods, name);
  if (object.is<String>()) return find_in(kStringMethods, name);
  if (object.list()) return find_in(kListMethods, name);
  return object.is<Loop>() ? find_in(kLoopMethods, name) : nullptr;
}

}  // namespace ingot::text::jinja
