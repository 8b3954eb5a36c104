#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ingot {

struct Gpu {
  std::string name;
  int capability = 0;  // 90 for compute capability 9.0
  int64_t memory_bytes = 0;
};

/// What NVIDIA's driver shows this process, so within CUDA_VISIBLE_DEVICES.
struct GpuDriver {
  int cuda_version = 0;  // the newest that it runs, 13000 for 13.0; 0 if there is no driver
  std::vector<Gpu> gpus;
  std::string failure;  // why a driver that is there did not start

  bool shows_gpu() const { return !gpus.empty() || !failure.empty(); }
};

/// Asks the driver itself, once, so it also works in a build without CUDA.
const GpuDriver& gpu_driver();

/// "13.0" for 13000.
std::string format_cuda_version(int version);

}  // namespace ingot
