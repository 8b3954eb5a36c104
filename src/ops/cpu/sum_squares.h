#pragma once

#include <cstdint>

namespace ingot::ops::cpu {

/// The same bits for any thread count.
double sum_squares(const float* values, int64_t size);

}  // namespace ingot::ops::cpu
