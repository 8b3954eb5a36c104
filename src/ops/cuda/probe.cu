#include <cuda_runtime.h>

#include "ops/cuda/probe.h"

namespace ingot::ops::cuda {
namespace {

__global__ void probe() {}

}  // namespace

int toolkit_version() { return CUDART_VERSION; }

std::string run_probe() {
  probe<<<1, 1>>>();
  cudaError_t status = cudaGetLastError();
  if (status == cudaSuccess) status = cudaDeviceSynchronize();
  return status == cudaSuccess ? "" : cudaGetErrorString(status);
}

}  // namespace ingot::ops::cuda
