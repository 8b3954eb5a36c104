#pragma once

#include "params/store.h"
#include "train/plan.h"

namespace ingot::train {

/// Warns if the chats use tokens whose embeddings the source model never learnt: rows that are
/// next to zero, or equal to each other.
void warn_of_untrained_markers(const Plan& plan, const params::Store& store);

}  // namespace ingot::train
