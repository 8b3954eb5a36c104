#pragma once

#include <cstdint>
#include <functional>

// Runs CUDA's blocks, threads, shuffles and barriers on one CPU thread. Each warp runs as far ahead
// of the others as the barriers let it, so a missing one gives a wrong result.
namespace ingot::test::emulator {

struct Place {
  unsigned x;
};

/// CUDA's threadIdx, blockIdx, blockDim and gridDim.
inline Place thread, block, threads, blocks;

/// Has blocks, warps and lanes take their turns last to first. No result may depend on it.
inline bool backwards = false;

/// Throws std::logic_error if the threads of a block do not all reach the same barrier, or those of
/// a warp the same shuffle.
void run(int64_t block_count, int thread_count, const std::function<void()>& kernel);

void barrier();
double shuffle_xor(double value, int distance);

}  // namespace ingot::test::emulator
