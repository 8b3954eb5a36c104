#pragma once

#include <string>
#include <vector>

#include "base/json.h"

namespace ingot::sweep {

using Row = std::vector<std::string>;

/// Lines in which the cells stand in columns. A row may be shorter than the others.
std::string in_columns(const std::vector<Row>& rows);

/// A key's value as one would type it; "" for null.
std::string value_text(const Json& value);

/// A sweep's summary for people, and as CSV with a row for each setting.
std::string summary_text(const Json& summary);
std::string summary_csv(const Json& summary);

}  // namespace ingot::sweep
