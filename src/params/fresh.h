#pragma once

#include "base/random.h"
#include "params/spec.h"

// Fresh values, each a function of a table of random numbers and an index.
namespace ingot::params {

/// Standard normal, drawn again while it lies beyond ±cutoff. A cutoff of 0 is none.
float normal_within(const Random& random, uint64_t index, double cutoff);

/// An element of a tensor, as its spec asks.
float fresh_value(const ParameterSpec& spec, const Random& random, uint64_t index);

}  // namespace ingot::params
