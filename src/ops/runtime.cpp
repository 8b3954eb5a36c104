#include "ops/runtime.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <fmt/format.h>

#include <cstdlib>

#include "base/gpus.h"
#include "base/process.h"
#include "ops/cpu/threads.h"
#include "ops/device.h"
#include "params/allocator.h"

namespace ingot::ops {
namespace {

/// Under auto, a GPU that cannot be used is an error: a run meant for it would crawl on the CPU.
c10::Device choose_device(const config::Auto<DeviceKind>& wanted) {
  if (wanted ? wanted == DeviceKind::kCpu : !gpu_driver().shows_gpu()) return c10::kCPU;
  if (const auto problem = gpu_problem()) throw InputError(*problem);
  return kGpu;
}

bool multiplies_in_bf16(Precision precision) {
  return precision == Precision::kBf16Mixed || precision == Precision::kBf16;
}

void set_gpu_arithmetic(Precision precision, bool deterministic) {
  if (multiplies_in_bf16(precision) && !has_native_bf16(kGpu)) {
    throw InputError({.key = "train.precision",
                      .cause = fmt::format("the GPU ({}) has no bf16", device_name(kGpu)),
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

}  // namespace

void RuntimeConfig::describe_machine(config::Keys& key) {
  key("device", device,
      "Where the model runs. auto is the first NVIDIA GPU if one is visible, and an error if that "
      "cannot be used.")
      .incidental();
  key("threads", threads,
      "CPU threads; auto is OMP_NUM_THREADS if set, else the physical cores that ingot may use.")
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
      "portable runs a GPU's forms of the ops on any device, and reference runs plain ATen ops "
      "throughout. Both are for checking.")
      .incidental();
  key("train.deterministic", deterministic,
      "Get the same bits from the same command on a GPU, at some cost in speed. A CPU always does.")
      .incidental();
}

Runtime RuntimeConfig::start() {
  const c10::Device chosen = choose_device(device);
  device = chosen.is_cpu() ? DeviceKind::kCpu : DeviceKind::kCuda;
  threads = threads.value_or(std::getenv("OMP_NUM_THREADS") != nullptr ? cpu::thread_count()
                                                                       : usable_cores());
  precision =
      precision.value_or(has_native_bf16(chosen) ? Precision::kBf16Mixed : Precision::kFp32);
  if (!chosen.is_cpu()) set_gpu_arithmetic(*precision, deterministic);
  // Only in this mode does MKL promise the same bits from run to run.
  ::setenv("MKL_CBWR", "AUTO", /*replace=*/0);
  at::set_num_threads(static_cast<int>(*threads));
  params::install_caching_allocator();
  return {.device = chosen,
          .compute_type = multiplies_in_bf16(*precision) ? c10::kBFloat16 : c10::kFloat,
          .kernels = kernels,
          .weight_type = precision == Precision::kBf16 ? c10::kBFloat16 : c10::kFloat};
}

}  // namespace ingot::ops
