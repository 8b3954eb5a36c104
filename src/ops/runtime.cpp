#include "ops/runtime.h"

#include <ATen/Parallel.h>

#include <cstdlib>

#include "base/error.h"
#include "base/process.h"
#include "ops/cpu/onednn.h"
#include "ops/cpu/threads.h"
#include "params/allocator.h"

namespace ingot::ops {

void RuntimeConfig::describe_machine(config::Keys& key) {
  key("device", device, "Where the model runs. This build has only the CPU.").incidental();
  key("threads", threads,
      "CPU threads; auto is OMP_NUM_THREADS if set, else the physical cores that ingot may use.")
      .at_least(1)
      .at_most(1024)
      .incidental();
}

void RuntimeConfig::describe_arithmetic(config::Keys& key) {
  key("train.precision", precision,
      "bf16-mixed multiplies in bf16, and keeps weights, sums and the residual stream in fp32. "
      "auto picks it only where the processor has bf16 instructions.");
  key("train.kernels", kernels,
      "reference runs plain ATen ops throughout, to check the tuned ones.")
      .incidental();
}

Runtime RuntimeConfig::start() {
  if (device == DeviceKind::kCuda) {
    throw InputError(
        {.key = "device", .cause = "this build of ingot has no CUDA", .fix = "use device=cpu"});
  }
  device = DeviceKind::kCpu;
  threads = threads.value_or(std::getenv("OMP_NUM_THREADS") != nullptr ? cpu::thread_count()
                                                                       : usable_cores());
  precision = precision.value_or(cpu::has_native_bf16() ? Precision::kBf16Mixed : Precision::kFp32);
  // Only in this mode does MKL promise the same bits from run to run.
  ::setenv("MKL_CBWR", "AUTO", /*replace=*/0);
  at::set_num_threads(static_cast<int>(*threads));
  params::install_caching_allocator();
  return {.compute_type = precision == Precision::kFp32 ? c10::kFloat : c10::kBFloat16,
          .kernels = kernels};
}

}  // namespace ingot::ops
