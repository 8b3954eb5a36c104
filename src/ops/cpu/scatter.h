#pragma once

#include "ops/cpu/matrix.h"

namespace ingot::ops::cpu {

/// table[ids[n]] += rows[n], in the order of n. Both are fp32.
void scatter_add(const Matrix& rows, const int64_t* ids, const Matrix& table);

/// sums[n] = the sum over j of weights[n, j] * table[ids[n, j]], in fp32 and in the order of j.
struct GatherSum {
  Matrix table;
  const int64_t* ids;    // [N, terms]
  const float* weights;  // the same; null stands for ones
  int64_t terms;
  Matrix sums;  // in the type of the table
};

void gather_sum(const GatherSum& args);

}  // namespace ingot::ops::cpu
