#pragma once

#include "train/plan.h"

namespace ingot::train {

/// Warns of the keys that have no effect on a settled run, other than those of its model and its
/// optimizer. Unless it `is_new`, its keys include what was chosen for it earlier.
void warn_of_idle_run_keys(Plan& plan, bool is_new);

}  // namespace ingot::train
