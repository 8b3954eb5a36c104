#pragma once

#include "train/plan.h"

// Warnings of keys that have no effect on the model at hand.
namespace ingot::train {

/// Of those that differ from `defaults`, so that a run's config.yaml repeats it in silence.
void warn_of_idle_model_keys(RunConfig defaults, const Plan& plan);

/// Of those for which only the shape in `plan.work` tells.
void warn_of_idle_keys_of_shape(const config::Value& given, const Plan& plan);

}  // namespace ingot::train
