#pragma once

#include <ATen/core/Tensor.h>

#include "adapt/row_plan.h"
#include "base/random.h"
#include "model/weight_files.h"

namespace ingot::adapt {

struct RowOptions {
  int64_t rows = 0;  // those beyond the plan's are padding: the mean of the others
  double noise = 1;
  Random random;
};

/// Appends the new rows of one matrix, computed in fp64 and stored in the type of `source`.
///   source  [old rows, width]  contiguous, in host memory
void write_new_rows(const at::Tensor& source, const RowPlan& plan, const RowOptions& options,
                    model::ShardWriter& writer);

}  // namespace ingot::adapt
