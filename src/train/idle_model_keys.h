#pragma once

#include "train/plan.h"

// Warnings of keys that have no effect on the model at hand.
namespace ingot::train {

/// Of those in `plan.changed`, so that a run's config.yaml repeats it in silence.
void warn_of_idle_model_keys(Plan& plan);

/// Of those for which only the shape in `plan.work` tells.
void warn_of_idle_keys_of_shape(const config::Value& given, Plan& plan);

/// Of those that say how weights start, once `plan.fresh_tensors` is known.
void warn_of_idle_init_keys(Plan& plan);

}  // namespace ingot::train
