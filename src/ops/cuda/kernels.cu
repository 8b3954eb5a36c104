// Compiles the kernels for a GPU. tests/cuda/emulated_kernels.cpp gives them the same few names on
// a CPU.
#include "ops/cuda/kernels.h"

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <stdexcept>
#include <string>
#include <type_traits>

namespace ingot::ops::cuda {
namespace {

Services host;

/// Of a grid. Its blocks take further work in turn.
constexpr int64_t kMostBlocks = 1 << 16;

/// Both as bf16, the first in the low half.
__device__ __forceinline__ uint32_t round_pair(float first, float second) {
  const __nv_bfloat162_raw pair = __floats2bfloat162_rn(first, second);
  return uint32_t{pair.y} << 16 | pair.x;
}

template <class... Parameters>
void launch(void (*kernel)(Parameters...), int64_t blocks, int threads,
            std::type_identity_t<Parameters>... arguments) {
  if (blocks == 0) return;
  kernel<<<blocks, threads, 0, static_cast<cudaStream_t>(host.stream())>>>(arguments...);
  if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess)
    throw std::runtime_error(std::string("a kernel did not start: ") + cudaGetErrorString(status));
}

/// Unset values, for the kernels that are launched while it lives. Null if there are none.
template <class T>
class Scratch {
 public:
  explicit Scratch(int64_t count)
      : data_(count == 0 ? nullptr : host.allocate(count * sizeof(T))) {}
  Scratch(const Scratch&) = delete;
  ~Scratch() {
    if (data_ != nullptr) host.release(data_);
  }

  T* data() const { return static_cast<T*>(data_); }

 private:
  void* data_;
};

}  // namespace
}  // namespace ingot::ops::cuda

#include "ops/cuda/table.cuh"

namespace ingot::ops::cuda {

const KernelTable& kernel_table(const Services& services) {
  host = services;
  return kTable;
}

}  // namespace ingot::ops::cuda
