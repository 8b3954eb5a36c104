#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "report/history.h"

namespace ingot::report {

/// report.html for one run, or several overlaid. A `live` page reloads itself. With a sweep's
/// summary, the page opens with its comparison.
std::string render_page(const std::vector<const History*>& runs, bool live,
                        const Json& sweep = nullptr);

/// Whether a file's bytes are such a page.
bool is_page(std::string_view bytes);

}  // namespace ingot::report
