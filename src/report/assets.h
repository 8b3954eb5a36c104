#pragma once

#include "base/assets.h"

namespace ingot::report {

/// The files of report/assets/.
Assets assets();

inline std::string_view asset(std::string_view name) { return text_of_asset(assets(), name); }

}  // namespace ingot::report
