#pragma once

#include <optional>
#include <vector>

#include "base/files.h"

namespace ingot::report {

/// Writes the page of some runs, finished or not, and returns its path. `out` is a file or a
/// folder; it defaults to the run's folder for one run, and to the working directory for several.
/// A path that is no run, or a destination that holds anything but a report, is an InputError.
fs::path write_report(const std::vector<fs::path>& runs, const std::optional<fs::path>& out);

}  // namespace ingot::report
