#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "text/tokenizer.h"

// What the tasks share in reading an item. Faults are data::BadRow.
namespace ingot::tasks {

using FieldNames = std::initializer_list<const char*>;

/// The first of the fields that the item has; null if it has none. A JSON null counts as missing.
const Json* find_field(const Json& item, FieldNames names);
const Json& require_field(const Json& item, FieldNames names);

/// A string, or a number as it is written. `what` names the value in a message.
std::string as_text(const Json& value, std::string_view what);
std::string text_field(const Json& item, FieldNames names);

/// At least two texts.
std::vector<std::string> as_choices(const Json& list, std::string_view what);
/// An index below `count`, given as a whole number or in digits.
int64_t as_index(const Json& label, int64_t count);

/// The ids of a text, after a BOS if the tokenizer itself puts one there.
std::vector<text::TokenId> encode_prompt(const text::Tokenizer& tokenizer, std::string_view text);

}  // namespace ingot::tasks
