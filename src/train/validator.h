#pragma once

#include "train/plan.h"

namespace ingot::train {

/// Opens and checks all that the run scores: validation data, training rows and tasks.
/// `plan.rows` and train.seq_len must be settled.
void open_validation(Plan& plan);

}  // namespace ingot::train
