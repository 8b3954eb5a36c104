#pragma once

#include <optional>

#include "sweep/facts.h"

// Plans a run for a sweep. Without `ranks`, it has as many as its keys ask for.
namespace ingot::train {

/// A run that cannot be trained here is an InputError.
sweep::Facts facts_for_training(const config::Settings& settings, std::optional<int64_t> ranks);

/// Only a bad key is an InputError. Keys that do not go together, or need too much memory, give
/// facts with a refusal.
sweep::Facts facts_for_timing(const config::Settings& settings, std::optional<int64_t> ranks);

}  // namespace ingot::train
