#pragma once

#include "ops/kernel_table.h"

namespace ingot::test {

/// The source of the CUDA kernels, compiled for the emulator. They take host memory. A pack that is
/// not aligned, or an index that overflows, stops the program.
const ops::KernelTable& emulated_kernels();

}  // namespace ingot::test
