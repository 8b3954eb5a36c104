#pragma once

#include <cstddef>

#include "ops/kernel_table.h"

// Only in a build with CUDA.
namespace ingot::ops::cuda {

/// What the kernels need of LibTorch.
struct Services {
  void* (*stream)();  // the calling thread's
  /// Device memory for that stream. It may be released while work that uses it is still queued.
  void* (*allocate)(size_t bytes);
  void (*release)(void* memory);
};

/// Each kernel is queued on the current GPU, and none waits for it. One that cannot be started
/// throws std::runtime_error.
const KernelTable& kernel_table(const Services& services);

}  // namespace ingot::ops::cuda
