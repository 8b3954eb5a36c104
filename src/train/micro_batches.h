#pragma once

#include <vector>

#include "data/loader.h"

namespace ingot::train {

/// The rows of one forward pass.
struct MicroBatch {
  data::Batch batch;
  std::vector<int64_t> rows;  // their numbers in the step, over all ranks
};

/// This rank's passes for each of `draws`: row i of the step belongs to draw i mod `draws`.
std::vector<std::vector<MicroBatch>> micro_batches_by_draw(const std::vector<data::Batch>& batches,
                                                           const data::Dealing& dealing,
                                                           int64_t draws);

}  // namespace ingot::train
