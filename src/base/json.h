#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "base/files.h"

namespace ingot {

/// For small documents. Keeps the order of fields.
using Json = nlohmann::ordered_json;

/// Reads a file that holds one JSON object. Anything else is an InputError.
Json read_json_object(const fs::path& path);

/// One line, or indented lines, ending in a newline. Floats round-trip; non-finite ones are null.
std::string json_line(const Json& json);
std::string json_page(const Json& json);

}  // namespace ingot
