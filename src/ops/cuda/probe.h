#pragma once

#include <string>

// Only in a build with CUDA.
namespace ingot::ops::cuda {

/// Of the toolkit that built this program: 13000 for 13.0.
int toolkit_version();

/// Runs a kernel of ingot's own on the current GPU. Returns "" if that worked, or else why not, as
/// when the build has no code for that GPU.
std::string run_probe();

}  // namespace ingot::ops::cuda
