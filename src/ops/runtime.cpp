#include "ops/runtime.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include "base/console.h"
#include "base/gpus.h"
#include "base/process.h"
#include "base/units.h"
#include "config/changes.h"
#include "ops/cpu/threads.h"
#include "ops/device.h"
#include "ops/vetting.h"
#include "params/allocator.h"

namespace ingot::ops {
namespace {

int64_t gpu_count() { return std::max<int64_t>(std::ssize(gpu_driver().gpus), 1); }

/// Under auto, a GPU that cannot be used is an error: a run meant for it would crawl on the CPU.
c10::Device choose_device(const config::Auto<DeviceKind>& wanted, int64_t seat) {
  if (wanted ? wanted == DeviceKind::kCpu : !gpu_driver().shows_gpu()) return c10::kCPU;
  const c10::Device gpu(c10::kCUDA, static_cast<c10::DeviceIndex>(seat % gpu_count()));
  if (const auto problem = gpu_problem(gpu)) throw InputError(*problem);
  return gpu;
}

bool multiplies_in_bf16(Precision precision) {
  return precision == Precision::kBf16Mixed || precision == Precision::kBf16;
}

void set_gpu_arithmetic(c10::Device gpu, Precision precision, bool deterministic) {
  if (multiplies_in_bf16(precision) && !has_native_bf16(gpu)) {
    throw InputError({.key = "train.precision",
                      .cause = fmt::format("the GPU ({}) has no bf16", device_name(gpu)),
                      .fix = "use fp32"});
  }
  at::Context& context = at::globalContext();
  context.setAllowTF32CuBLAS(precision == Precision::kTf32);
  // Otherwise cuBLAS may add up the parts of a long product in bf16.
  context.setAllowBF16ReductionCuBLAS(false);
  context.setDeterministicAlgorithms(deterministic, /*warn_only=*/false);
  context.setDeterministicFillUninitializedMemory(false);
  if (deterministic) ::setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*replace=*/0);
}

OpSet vetted_ops(const Runtime& runtime) {
  if (const std::string failure = own_kernel_failure(); !failure.empty()) {
    console::warn(
        fmt::format("ingot's kernels do not run on the GPU ({}), so their slower portable "
                    "forms do: {}",
                    device_name(runtime.device), failure));
    return op_set(Kernels::kPortable, runtime.device);
  }
  at::Context& context = at::globalContext();
  const bool tf32 = context.allowTF32CuBLAS();
  context.setAllowTF32CuBLAS(false);
  const auto [ops, faults] = vet_kernels(runtime.device, runtime.compute_type);
  context.setAllowTF32CuBLAS(tf32);
  if (!faults.empty()) {
    console::warn(fmt::format(
        "these kernels failed their check on the GPU, so their slower portable forms run: {}. "
        "`ingot doctor` tells more",
        fmt::join(faults, ", ")));
  }
  return ops;
}

Runtime runtime_of(const RuntimeConfig& config, c10::Device device, double memory_bytes) {
  const Precision precision = config.precision.value();
  return {.device = device,
          .compute_type = multiplies_in_bf16(precision) ? c10::kBFloat16 : c10::kFloat,
          .kernels = config.kernels,
          .weight_type = precision == Precision::kBf16 ? c10::kBFloat16 : c10::kFloat,
          .memory_bytes = memory_bytes};
}

}  // namespace

void RuntimeConfig::describe_machine(config::Keys& key) {
  key("device", device,
      "Where the model runs. auto is an NVIDIA GPU if one is visible, and an error if that "
      "cannot be used.")
      .incidental();
  key("threads", threads,
      "CPU threads of each rank; auto is OMP_NUM_THREADS if set, else its share of the physical "
      "cores that ingot may use.")
      .at_least(1)
      .at_most(1024)
      .incidental();
}

void RuntimeConfig::describe_arithmetic(config::Keys& key) {
  key("train.precision", precision,
      "bf16-mixed multiplies in bf16, and keeps weights, sums and the residual stream in fp32; "
      "auto picks it only where the device has bf16 instructions. bf16 also keeps weights, "
      "gradients and moments in bf16, in half the memory. tf32 is fp32 with a GPU's "
      "products rounded to 11 bits.");
  key("train.kernels", kernels,
      "auto runs ingot's kernels; on a GPU it checks each first, and replaces one that fails by "
      "its portable form, which is made of ATen calls. fused skips that check, portable replaces "
      "them all, and reference runs each op's plain definition.")
      .incidental();
  key("train.deterministic", deterministic,
      "Get the same bits from the same command on a GPU, at some cost in speed. A CPU always does.")
      .incidental();
}

Runtime RuntimeConfig::start(const parallel::Seat& seat) {
  const c10::Device chosen = choose_device(device, seat.index);
  device = chosen.is_cpu() ? DeviceKind::kCpu : DeviceKind::kCuda;
  threads = threads.value_or(std::getenv("OMP_NUM_THREADS") != nullptr
                                 ? cpu::thread_count()
                                 : std::max<int64_t>(usable_cores() / seat.on_cores, 1));
  precision =
      precision.value_or(has_native_bf16(chosen) ? Precision::kBf16Mixed : Precision::kFp32);
  if (!chosen.is_cpu()) set_gpu_arithmetic(chosen, *precision, deterministic);
  if (chosen.is_cpu() && precision == Precision::kTf32)
    config::warn_idle("train.precision=tf32", "a CPU multiplies in fp32");
  // Only in this mode does MKL promise the same bits from run to run.
  ::setenv("MKL_CBWR", "AUTO", /*replace=*/0);
  at::set_num_threads(static_cast<int>(*threads));
  params::install_caching_allocator();
  const int64_t sharers = chosen.is_cpu() ? seat.on_host : ceil_div(seat.on_host, gpu_count());
  const Runtime runtime =
      runtime_of(*this, chosen, ops::memory_bytes(chosen) / static_cast<double>(sharers));
  if (!chosen.is_cpu())
    set_gpu_ops(kernels == Kernels::kAuto ? vetted_ops(runtime) : op_set(kernels, chosen));
  return runtime;
}

Runtime RuntimeConfig::imagine(double memory_bytes) {
  device = device.value_or(DeviceKind::kCuda);
  const bool cpu = device == DeviceKind::kCpu;
  threads = threads.value_or(usable_cores());
  precision = precision.value_or(cpu ? Precision::kFp32 : Precision::kBf16Mixed);
  return runtime_of(*this, cpu ? c10::Device(c10::kCPU) : kGpu, memory_bytes);
}

}  // namespace ingot::ops
