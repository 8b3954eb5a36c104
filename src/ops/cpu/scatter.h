#pragma once

#include "ops/cpu/matrix.h"

namespace ingot::ops::cpu {

/// table[ids[n]] += rows[n], in the order of n. Both are fp32.
void scatter_add(const Matrix& rows, const int64_t* ids, const Matrix& table);

}  // namespace ingot::ops::cpu
