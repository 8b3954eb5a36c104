#pragma once

#include <simdjson.h>

#include <optional>
#include <string>

#include "data/formats/records.h"

namespace ingot::data {

/// The rows of a table that is saved as one object, as JSON Lines: pandas' layouts `columns`,
/// `index` and `split`, or a list for each column. Nothing if the object is a row itself.
std::optional<std::string> table_as_lines(simdjson::dom::object table, const ReadOptions& options);

}  // namespace ingot::data
