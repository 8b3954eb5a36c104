#pragma once

#include "train/plan.h"

// The steps of `make_plan` that concern the model.
namespace ingot::train {

/// Reads the keys again, over the defaults of the model's family and its source's config.json.
/// Without `fetch_weights`, those of a hub model stay on the hub.
void open_source(const config::Value& given, bool fetch_weights, Plan& plan);

/// Sets the shape and the tensors of `plan.work`, and checks the source's weights against them. The
/// vocabulary, width, depth and row length must be chosen.
void settle_model(const config::Value& given, Plan& plan);

/// Turns fractions of the run into steps, which stay when the run is lengthened or branched.
void settle_curricula(Plan& plan);

/// The run's model after `step`, when YaRN may have changed its rotary settings.
model::ModelConfig model_at(const Plan& plan, int64_t step);

}  // namespace ingot::train
