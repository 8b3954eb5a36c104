#pragma once

#include "train/plan.h"
#include "train/run_folder.h"

// What the ranks make sure of before they train. All of them call each function.
namespace ingot::train {

/// An InputError unless all have made the same plan, as hosts of another kind may not, and start
/// after the same `step`.
void require_same_plan(const Plan& plan, int64_t step);

/// An InputError unless all see what the leader has written.
void require_shared_folder(const RunFolder& folder, const parallel::Timeouts& timeouts);
[[noreturn]] void refuse_unshared(const fs::path& path, int rank);

/// The content of preflight.json; null if the run has none.
Json check_collectives(const Plan& plan);

}  // namespace ingot::train
