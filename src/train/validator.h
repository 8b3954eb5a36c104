#pragma once

#include "train/plan.h"

namespace ingot::train {

/// Opens and checks all that the run scores: validation data, training rows and tasks.
/// The shape, `plan.rows` and train.seq_len must be settled.
void open_validation(Plan& plan);

/// The work of one validation, in tokens that are scored at the depth of training.
int64_t validation_cost(const Plan& plan);

}  // namespace ingot::train
