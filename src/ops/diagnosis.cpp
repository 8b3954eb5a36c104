#include "ops/diagnosis.h"

#include <ATen/Context.h>
#include <fmt/format.h>
#include <torch/headeronly/version.h>

#include <sstream>

#include "base/gpus.h"
#include "base/process.h"
#include "base/processor.h"
#include "ops/cpu/instruction_sets.h"
#include "ops/device.h"
#include "ops/op_cases.h"

namespace ingot::ops {
namespace {

Json describe_cuda() {
  const GpuDriver& driver = gpu_driver();
  const auto build = cuda_build();
  const auto problem = gpu_problem();
  Json cuda{{"built", build.has_value()}, {"usable", !problem}, {"devices", Json::array()}};
  if (build) {
    cuda["toolkit"] = format_cuda_version(build->toolkit_version);
    cuda["architectures"] = build->architectures;
  }
  if (driver.cuda_version > 0) cuda["driver"] = format_cuda_version(driver.cuda_version);
  for (const Gpu& gpu : driver.gpus) {
    cuda["devices"].push_back({
        {"name", gpu.name},
        {"capability", fmt::format("{}.{}", gpu.capability / 10, gpu.capability % 10)},
        {"memory_bytes", gpu.memory_bytes},
    });
  }
  if (problem) {
    cuda["problem"] = problem->cause;
    cuda["fix"] = problem->fix;
  } else if (const auto failure = own_kernel_failure(); !failure.empty()) {
    cuda["own_kernels"] = failure;
  }
  return cuda;
}

Json describe_libraries() {
  Json libraries{{"libtorch", TORCH_VERSION}, {"mkl", at::hasMKL()}};
  // As "onednn=1 curl=0".
  std::istringstream options(INGOT_OPTIONAL_LIBRARIES);
  for (std::string option; options >> option;) {
    libraries[option.substr(0, option.find('='))] = option.back() == '1';
  }
  return libraries;
}

/// Where a set of kernels runs.
struct Target {
  at::Device device;
  Kernels kernels;
  std::string form;  // an instruction set, "fused" or "portable"
};

std::vector<Target> targets(at::ScalarType type) {
  std::vector<Target> found;
  for (const auto& name : cpu::instruction_sets())
    found.push_back({at::kCPU, Kernels::kAuto, name});
  found.push_back({at::kCPU, Kernels::kPortable, "portable"});
  if (!gpu_problem() && (type == at::kFloat || has_native_bf16(kGpu))) {
    if (own_kernel_failure().empty()) found.push_back({kGpu, Kernels::kFused, "fused"});
    found.push_back({kGpu, Kernels::kPortable, "portable"});
  }
  return found;
}

Json check(const OpCase& test, const Tensors& want, const Target& target, double limit) {
  cpu::use_instruction_set(target.form);
  const auto [error, failure] = test.compare(want, target.kernels, target.device);
  cpu::use_instruction_set("");
  Json result;
  if (!failure.empty()) result["failure"] = failure;
  result.update({{"error", error}, {"limit", limit}, {"ok", error <= limit}});
  return result;
}

}  // namespace

Json describe_machine() {
  return {
      {"cpu",
       {{"name", processor_name()},
        {"cores", usable_cores()},
        {"memory_bytes", usable_memory_bytes()},
        {"instruction_sets", cpu::instruction_sets()},
        {"native_bf16", has_native_bf16(at::kCPU)}}},
      {"cuda", describe_cuda()},
      {"libraries", describe_libraries()},
  };
}

Json check_kernels() {
  Json checks = Json::array();
  at::globalContext().setAllowBF16ReductionCuBLAS(false);  // as in a run
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16}) {
    for (const auto& [name, test] : cases::standard(type)) {
      const Tensors want = test.exact();
      for (const Target& target : targets(type)) {
        Json entry{{"device", target.device.is_cpu() ? "cpu" : "cuda"},
                   {"form", target.form},
                   {"type", type == at::kFloat ? "fp32" : "bf16"},
                   {"op", name}};
        entry.update(check(test, want, target, tolerance(type)));
        checks.push_back(entry);
      }
    }
  }
  return checks;
}

}  // namespace ingot::ops
