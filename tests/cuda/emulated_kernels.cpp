// What src/ops/cuda/kernels.cu and nvcc give the kernels, on a CPU.
#include "emulated_kernels.h"

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <type_traits>
#include <vector>

#include "emulator.h"

// NOLINTBEGIN(readability-identifier-naming)
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static

namespace ingot::ops::cuda {
namespace {

using std::isnan;
namespace emulator = test::emulator;

const emulator::Place& threadIdx = emulator::thread;
const emulator::Place& blockIdx = emulator::block;
const emulator::Place& blockDim = emulator::threads;
const emulator::Place& gridDim = emulator::blocks;

void __syncthreads() { emulator::barrier(); }
template <class T>
T __shfl_xor_sync(unsigned /*mask*/, T value, int distance) {
  return static_cast<T>(emulator::shuffle_xor(value, distance));
}
float __uint_as_float(uint32_t bits) { return std::bit_cast<float>(bits); }
uint32_t __float_as_uint(float value) { return std::bit_cast<uint32_t>(value); }
// NOLINTEND(readability-identifier-naming)

float cospif(float x) { return static_cast<float>(std::cos(x * std::numbers::pi)); }

/// So few that small cases give a block several turns.
constexpr int64_t kMostBlocks = 37;

uint32_t round_pair(float first, float second) {
  const auto rounded = [](float value) -> uint32_t {
    const auto bits = std::bit_cast<uint32_t>(value);
    return isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  };
  return rounded(second) << 16 | rounded(first);
}

template <class... Parameters>
void launch(void (*kernel)(Parameters...), int64_t blocks, int threads,
            std::type_identity_t<Parameters>... arguments) {
  emulator::run(blocks, threads, [&] { kernel(arguments...); });
}

/// Starts as NaN, so that reading what was not written shows.
template <class T>
class Scratch {
 public:
  explicit Scratch(int64_t count) : values_(count, std::numeric_limits<T>::quiet_NaN()) {}

  T* data() const { return values_.empty() ? nullptr : values_.data(); }

 private:
  mutable std::vector<T> values_;
};

}  // namespace
}  // namespace ingot::ops::cuda

#include "ops/cuda/table.cuh"

const ingot::ops::KernelTable& ingot::test::emulated_kernels() { return ops::cuda::kTable; }
