#pragma once

#include "train/run_config.h"

namespace ingot::train {

/// Bytes at the peak of a step, by arithmetic.
struct MemoryEstimate {
  double weights = 0;  // with any copy in the compute type
  double gradients = 0;
  double optimizer = 0;
  double activations = 0;
  double program = 0;  // libraries and their working memory

  double reused = 0;  // by gradients, after activations

  double total() const { return weights + gradients + optimizer + activations + program - reused; }
};

/// Chooses the micro-batch, recomputation and the loss chunk where they are auto: the fastest that
/// fit in `available` bytes of the device, or else the leanest.
MemoryEstimate fit_memory(RunConfig& run, const model::Shape& shape, c10::Device device,
                          double available);

/// An InputError, with settings that would fit, if the run needs more than `available` bytes.
void require_memory(const RunConfig& run, const model::Shape& shape, c10::Device device,
                    double available);

}  // namespace ingot::train
