#include "tasks/fields.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "config/types.h"
#include "data/formats/fields.h"

namespace ingot::tasks {

const Json* find_field(const Json& item, FieldNames names) {
  for (const char* name : names) {
    if (const auto field = item.find(name); field != item.end() && !field->is_null())
      return &*field;
  }
  return nullptr;
}

const Json& require_field(const Json& item, FieldNames names) {
  if (const Json* field = find_field(item, names)) return *field;
  std::vector<std::string> present;
  for (const auto& [name, value] : item.items()) {
    if (!value.is_null()) present.push_back(name);
  }
  throw data::BadRow(
      fmt::format("this item has no {}; its fields are {:.200}",
                  config::alternatives({names.begin(), names.end()}),
                  present.empty() ? "none" : fmt::format("{}", fmt::join(present, ", "))),
      fmt::format("give each item a field \"{}\"", *names.begin()));
}

std::string as_text(const Json& value, std::string_view what) {
  if (value.is_string()) return value;
  if (value.is_number()) return value.dump();
  throw data::BadRow(fmt::format("{} is {:.40}, which is no text", what, value.dump()),
                     "write it as a string");
}

std::string text_field(const Json& item, FieldNames names) {
  return as_text(require_field(item, names), *names.begin());
}

std::vector<std::string> as_choices(const Json& list, std::string_view what) {
  if (!list.is_array() || list.size() < 2) {
    throw data::BadRow(fmt::format("{} is {:.40}, which leaves no choice", what, list.dump()),
                       "write a list of at least two strings");
  }
  std::vector<std::string> choices;
  for (const Json& choice : list)
    choices.push_back(as_text(choice, fmt::format("one of {}", what)));
  return choices;
}

int64_t as_index(const Json& label, int64_t count) {
  std::string digits = label.is_string() ? label.get<std::string>() : label.dump();
  // A table with a gap in this column has made floats of it.
  if (label.is_number_float() && digits.ends_with(".0")) digits.resize(digits.size() - 2);
  int64_t index = -1;
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, index).ptr == end && index >= 0 && index < count)
    return index;
  throw data::BadRow(
      fmt::format("the label {:.40} names none of the {} choices", label.dump(), count),
      fmt::format("give the index of the right one, from 0 to {}; test sets often have no labels",
                  count - 1));
}

std::vector<text::TokenId> encode_prompt(const text::Tokenizer& tokenizer, std::string_view text) {
  std::vector<text::TokenId> ids;
  if (const auto bos = tokenizer.bos(); bos && tokenizer.adds_bos()) ids.push_back(*bos);
  tokenizer.encode(text, ids);
  return ids;
}

}  // namespace ingot::tasks
