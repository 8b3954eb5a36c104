#pragma once

#include "ops/cpu/matrix.h"

namespace ingot::ops::cpu {

/// The same bits for any thread count.
double sum_squares(const void* values, Type type, int64_t size);

}  // namespace ingot::ops::cpu
