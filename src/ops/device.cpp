#include "ops/device.h"

#include <ATen/DeviceAccelerator.h>
#include <fmt/format.h>

#include "base/gpus.h"
#include "base/memory_pool.h"
#include "base/process.h"
#include "ops/cpu/onednn.h"
#include "ops/cuda/probe.h"
#include "params/tensors.h"

namespace ingot::ops {
namespace {

constexpr int kFirstBf16Capability = 80;
constexpr auto kEveryPool = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);

const Gpu& gpu_of(c10::Device device) { return gpu_driver().gpus.at(device.index()); }

std::optional<Problem> find_gpu_problem(c10::Device gpu) {
  const auto problem = [](std::string cause, std::string_view fix) {
    return Problem{.key = "device",
                   .cause = std::move(cause),
                   .fix = fmt::format("{}; or use device=cpu", fix)};
  };
  const GpuDriver& driver = gpu_driver();
  if (!driver.shows_gpu()) {
    return driver.cuda_version == 0
               ? problem("no NVIDIA driver was found", "run on a machine that has one")
               : problem("the NVIDIA driver shows no GPU", "check CUDA_VISIBLE_DEVICES");
  }
  if (!driver.failure.empty()) {
    return problem("the NVIDIA driver does not start: " + driver.failure,
                   "see whether nvidia-smi works");
  }
  const std::string& name = gpu_of(gpu).name;
  const auto build = cuda_build();
  if (!build) {
    return problem(fmt::format("there is a GPU ({}), but this build of ingot has no CUDA", name),
                   "build it with `INGOT_CUDA=1 ./ingot`");
  }
  // A driver runs every toolkit of its major version.
  if (driver.cuda_version / 1000 < build->toolkit_version / 1000) {
    return problem(fmt::format("the NVIDIA driver runs CUDA up to {}, and this build has {}",
                               format_cuda_version(driver.cuda_version),
                               format_cuda_version(build->toolkit_version)),
                   "update the driver");
  }
  try {
    tensors::empty({1}, at::kFloat, gpu).fill_(1).cpu();
    at::accelerator::setDeviceIndex(gpu.index());
  } catch (const c10::Error& error) {
    const std::string_view text = error.what_without_backtrace();
    return problem(
        fmt::format("LibTorch cannot use the GPU ({}): {}", name, text.substr(0, text.find('\n'))),
        "choose another with CUDA_VISIBLE_DEVICES");
  }
  return std::nullopt;
}

}  // namespace

#ifdef INGOT_CUDA_ARCHITECTURES
std::optional<CudaBuild> cuda_build() {
  return CudaBuild{cuda::toolkit_version(), INGOT_CUDA_ARCHITECTURES};
}
std::string own_kernel_failure() { return cuda::run_probe(); }
#else
std::optional<CudaBuild> cuda_build() { return std::nullopt; }
std::string own_kernel_failure() { return "this build has no CUDA"; }
#endif

std::optional<Problem> gpu_problem(c10::Device gpu) {
  static const auto problem = find_gpu_problem(gpu);
  return problem;
}

bool has_native_bf16(c10::Device device) {
  return device.is_cpu() ? cpu::has_native_bf16()
                         : gpu_of(device).capability >= kFirstBf16Capability;
}

double memory_bytes(c10::Device device) {
  return static_cast<double>(device.is_cpu() ? usable_memory_bytes() : gpu_of(device).memory_bytes);
}

int64_t peak_memory_bytes(c10::Device device) {
  if (device.is_cpu()) return peak_resident_bytes();
  return at::accelerator::getDeviceStats(device.index()).allocated_bytes[kEveryPool].peak;
}

int64_t memory_in_use(c10::Device device) {
  if (device.is_cpu()) return static_cast<int64_t>(MemoryPool::global().stats().in_use);
  return at::accelerator::getDeviceStats(device.index()).allocated_bytes[kEveryPool].current;
}

void wait_for(c10::Device device) {
  if (!device.is_cpu()) at::accelerator::synchronizeDevice(device.index());
}

std::string device_name(c10::Device device) {
  return device.is_cpu() ? "the CPU" : gpu_of(device).name;
}

}  // namespace ingot::ops
