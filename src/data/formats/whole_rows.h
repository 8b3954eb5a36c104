#pragma once

#include <functional>
#include <string>

#include "base/files.h"
#include "base/json.h"

namespace ingot::data {

/// Visits the objects of a JSON or JSON Lines file, with all their fields, for as long as `visit`
/// says so. A broken row, or a BadRow that `visit` throws, is an InputError at that row's line.
void for_each_whole_row(const fs::path& path, const std::string& name,
                        const std::function<bool(const Json&)>& visit);

}  // namespace ingot::data
