#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/history.h"

namespace ingot::report {

/// report.html for one run, or several overlaid. A `live` page reloads itself.
std::string render_page(const std::vector<const History*>& runs, bool live);

/// Whether a file's bytes are such a page.
bool is_page(std::string_view bytes);

}  // namespace ingot::report
