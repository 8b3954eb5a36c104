#pragma once

#include <string_view>
#include <vector>

namespace ingot::cli {

/// The project's docs and sources, a file each. The build generates the definition.
std::vector<std::string_view> demo_documents();

}  // namespace ingot::cli
