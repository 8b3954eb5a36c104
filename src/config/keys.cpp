#include "config/keys.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"

namespace ingot::config {
namespace {

std::string_view last_part(std::string_view name) { return name.substr(name.rfind('.') + 1); }

bool within_limits(const Key& key, const Value& value) {
  if (const auto number = as_number(value)) {
    return std::ranges::all_of(key.limits,
                               [&](const auto& limit) { return limit.second(*number); });
  }
  return std::ranges::all_of(value.items,
                             [&](const Value& item) { return within_limits(key, item); });
}

bool among_words(const Key& key, const Value& value) {
  if (key.words.empty() || std::ranges::count(key.words, value.text) > 0) return true;
  return value.kind == Value::Kind::kNull || (value.is("auto") && key.type.ends_with("auto"));
}

[[noreturn]] void refuse_value(const Key& key, const std::string& name, const Value& value) {
  std::string fix = fmt::format("give {}", key.expects());
  if (value.quoted && as_number(Value::plain(value.text))) fix += "; a number takes no quotes";
  throw InputError({
      .place = value.origin.place,
      .key = name,
      .cause = fmt::format("{} is not a valid value", to_inline_yaml(value).substr(0, 200)),
      .fix = fix,
  });
}

void read_key(const Key& key, const std::string& name, const Value& value) {
  try {
    key.read(value, name);
  } catch (const WrongType& wrong) {
    refuse_value(key, name, *wrong.value);
  }
  if (!within_limits(key, value) || !among_words(key, value)) refuse_value(key, name, value);
}

/// The nearest name, at the same depth or in another section; else the names that do exist here.
std::string suggest_key(const std::deque<Key>& keys, const std::string& section,
                        const std::string& unknown, const std::string& prefix) {
  std::vector<std::string> siblings;
  std::vector<std::string> leaves;
  for (const auto& key : keys) {
    leaves.emplace_back(last_part(key.name));
    if (!key.name.starts_with(section)) continue;
    auto name =
        key.name.substr(section.size(), key.name.find('.', section.size()) - section.size());
    if (std::ranges::count(siblings, name) == 0) siblings.push_back(std::move(name));
  }
  if (const auto nearest = nearest_word(unknown, siblings); !nearest.empty()) {
    return fmt::format("did you mean {}{}{}?", prefix, section, nearest);
  }
  const auto leaf = nearest_word(unknown, leaves);
  std::vector<std::string> elsewhere;
  for (const auto& key : keys) {
    if (last_part(key.name) == leaf) elsewhere.push_back(prefix + key.name);
  }
  if (!elsewhere.empty()) return fmt::format("did you mean {}?", alternatives(elsewhere));
  if (siblings.empty()) return "remove it: this command takes no keys";
  return fmt::format("remove it, or use one of {}", fmt::join(siblings, ", "));
}

}  // namespace

Key& Key::at_least(double bound) {
  limits.emplace_back(fmt::format("at least {}", bound), [=](double x) { return x >= bound; });
  return *this;
}

Key& Key::above(double bound) {
  limits.emplace_back(fmt::format("above {}", bound), [=](double x) { return x > bound; });
  return *this;
}

Key& Key::at_most(double bound) {
  limits.emplace_back(fmt::format("at most {}", bound), [=](double x) { return x <= bound; });
  return *this;
}

Key& Key::below(double bound) {
  limits.emplace_back(fmt::format("below {}", bound), [=](double x) { return x < bound; });
  return *this;
}

Key& Key::one_of(std::vector<std::string> choices) {
  words = std::move(choices);
  type.replace(0, Codec<std::string>::type().size(), alternatives(words));
  return *this;
}

Key& Key::incidental() {
  changes_result = false;
  return *this;
}

std::string Key::expects() const {
  if (limits.empty()) return type;
  std::vector<std::string> rules;
  rules.reserve(limits.size());
  for (const auto& limit : limits) rules.push_back(limit.first);
  const size_t end = std::min(type.find(", or "), type.size());
  return fmt::format("{} ({}){}", type.substr(0, end), fmt::join(rules, ", "), type.substr(end));
}

void Keys::read(const Value& given, const std::string& prefix) const {
  read_section(given, "", prefix);
}

void Keys::read_section(const Value& given, const std::string& section,
                        const std::string& prefix) const {
  for (size_t index = 0; index < given.names.size(); ++index) {
    const Value& value = given.items[index];
    const std::string name = section + given.names[index];
    if (const auto key = std::ranges::find(keys_, name, &Key::name); key != keys_.end()) {
      read_key(*key, prefix + name, value);
      continue;
    }
    const auto inner = std::ranges::find_if(
        keys_, [&](const Key& key) { return key.name.starts_with(name + "."); });
    if (inner == keys_.end()) {
      // Name the whole of `trian.steps=5`, not just its first word.
      std::string rest;
      for (const Value* at = &value; at->names.size() == 1; at = at->items.data()) {
        rest += "." + at->names[0];
      }
      throw InputError({.place = value.origin.place,
                        .key = fmt::format("{}{}{}", prefix, name, rest),
                        .cause = "unknown key",
                        .fix = suggest_key(keys_, section, given.names[index], prefix)});
    }
    if (value.kind != Value::Kind::kMap && value.kind != Value::Kind::kNull) {
      throw InputError({
          .place = value.origin.place,
          .key = prefix + name,
          .cause =
              fmt::format("this is a section of keys, and cannot be {}", to_inline_yaml(value)),
          .fix = fmt::format("set one of its keys, such as {}{}", prefix, inner->name),
      });
    }
    read_section(value, name + ".", prefix);
  }
}

Value Keys::write() const {
  auto root = Value::map();
  for (const auto& key : keys_) {
    Value* at = &root;
    for (const auto& part : split_path(key.name)) at = &(*at)[part];
    *at = key.write();
  }
  return root;
}

}  // namespace ingot::config
