#pragma once

#include <ATen/Parallel.h>

#include <string>
#include <tuple>

#include "cuda/emulated_kernels.h"
#include "cuda/emulator.h"
#include "ops/cpu/instruction_sets.h"
#include "ops/device.h"
#include "ops/kernel_choice.h"
#include "ops/op_cases.h"
#include "support/tensors.h"

namespace ingot::test {

using ops::Tensors;
namespace cases = ops::cases;

/// Runs a test in fp32 and in bf16 on each form of the ops: ingot's kernels for each instruction
/// set of this machine, the portable forms and the CUDA kernels on the CPU, and both of those on a
/// GPU.
class FusedOp : public testing::TestWithParam<std::tuple<std::string, at::ScalarType>> {
 public:
  static std::vector<std::string> forms() {
    auto names = ops::cpu::instruction_sets();
    names.insert(names.end(), {"portable", "emulated", "cuda", "cuda_portable"});
    return names;
  }

 protected:
  void SetUp() override {
    ops::cpu::use_instruction_set(form());
    if (form() == "emulated") ops::emulate_gpu_kernels(&emulated_kernels());
    if (device().is_cpu()) return;
    if (const auto problem = ops::gpu_problem()) GTEST_SKIP() << problem->cause;
    if ((type() == at::kBFloat16 || form() == "cuda") && !ops::has_native_bf16(device()))
      GTEST_SKIP() << "bf16 and the kernels need a later GPU";
    ops::RuntimeConfig{.device = ops::DeviceKind::kCuda, .kernels = kernels()}.start();
  }
  void TearDown() override {
    ops::cpu::use_instruction_set("");
    ops::emulate_gpu_kernels(nullptr);
    at::set_num_threads(threads_);
  }

  static const std::string& form() { return std::get<0>(GetParam()); }
  static at::ScalarType type() { return std::get<1>(GetParam()); }
  static at::Device device() { return form().starts_with("cuda") ? ops::kGpu : at::kCPU; }
  static ops::Kernels kernels() {
    return form().ends_with("portable") ? ops::Kernels::kPortable : ops::Kernels::kFused;
  }
  static const ops::OpSet& op_set() { return ops::op_set(kernels(), device()); }
  static at::Tensor sample(at::IntArrayRef shape, uint64_t seed, at::ScalarType type) {
    return sample_normal(shape, seed, type).to(device());
  }

  /// Forward and backward, on a thread count that divides nothing and on one thread. Emulated
  /// threads take their turns in both orders.
  static void expect_matches_reference(const ops::OpCase& test, double limit = tolerance(type())) {
    const Tensors want = test.exact();
    for (const int threads : {1, 3}) {
      at::set_num_threads(threads);
      emulator::backwards = threads > 1;
      const Tensors got = test.run(kernels(), device());
      ASSERT_EQ(got.size(), want.size());
      for (size_t index = 0; index < got.size(); ++index) {
        EXPECT_TRUE(close(got[index], want[index], limit))
            << "result " << index << " on " << threads << " threads";
      }
    }
  }

 private:
  int threads_ = at::get_num_threads();
};

}  // namespace ingot::test
