#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <optional>
#include <string>

#include "base/error.h"

// All that differs between the CPU and a GPU, other than the ops.
namespace ingot::ops {

/// The first GPU, as CUDA_VISIBLE_DEVICES orders them.
inline const c10::Device kGpu(c10::kCUDA, 0);

struct CudaBuild {
  int toolkit_version;        // 13000 for 13.0
  std::string architectures;  // of ingot's own kernels
};

/// Nothing in a build without CUDA.
std::optional<CudaBuild> cuda_build();

/// Why this program cannot use a GPU, if it cannot. The first call starts `gpu`, which is from then
/// on the one of this process.
std::optional<Problem> gpu_problem(c10::Device gpu = kGpu);

/// Why ingot's own kernels do not run on kGpu, which must be usable; "" if they do.
std::string own_kernel_failure();

/// Whether bf16 products run on instructions made for them.
bool has_native_bf16(c10::Device device);

/// All the memory that a run could have there.
double memory_bytes(c10::Device device);
/// The most so far: the process's resident size, or what LibTorch has handed out on a GPU.
int64_t peak_memory_bytes(c10::Device device);

/// What tensors and kernels hold there now.
int64_t memory_in_use(c10::Device device);

/// Returns once the device has done all that it was given.
void wait_for(c10::Device device);

/// For people: "the CPU", or the GPU's name.
std::string device_name(c10::Device device);

}  // namespace ingot::ops
