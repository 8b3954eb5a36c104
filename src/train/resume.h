#pragma once

#include <string>
#include <vector>

#include "train/checkpoint.h"

namespace ingot::train {

/// Plans the rest of the run that wrote `checkpoint`. What ingot chose then it chooses again, on
/// any machine, so that running the same command goes on. A changed key that alters the result, or
/// changed data, is an InputError unless `allowed_changes` names the key.
Plan plan_resume(const config::Settings& settings, const Checkpoint& checkpoint,
                 const std::vector<std::string>& allowed_changes);

/// Plans a new run that starts from another's checkpoint, and takes out of that what
/// `checkpoint.reset` names. Any key may differ but the model's tensors, and the data unless it is
/// reset or allowed.
Plan plan_branch(const config::Settings& settings, Checkpoint& checkpoint,
                 const std::vector<std::string>& allowed_changes, const Site& site = Site::here());

/// An InputError if `--allow-change` names something that is not a key.
void check_key_names(const std::vector<std::string>& allowed_changes);

}  // namespace ingot::train
