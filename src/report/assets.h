#pragma once

#include <string_view>

namespace ingot::report {

/// The text of a file in report/assets/. The build generates the definition.
std::string_view asset(std::string_view name);

}  // namespace ingot::report
