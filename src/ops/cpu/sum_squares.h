#pragma once

#include "ops/cpu/matrix.h"

namespace ingot::ops::cpu {

/// The same bits for any thread count.
void sum_squares(const void* values, Type type, int64_t size, double* sum);

}  // namespace ingot::ops::cpu
