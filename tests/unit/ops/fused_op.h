#pragma once

#include <ATen/Parallel.h>

#include <functional>
#include <string>
#include <tuple>

#include "ops/cpu/instruction_sets.h"
#include "ops/op_set.h"
#include "support/tensors.h"

namespace ingot::test {

using ops::Tensors;

/// Runs a test for each instruction set of this machine, in fp32 and in bf16.
class FusedOp : public testing::TestWithParam<std::tuple<std::string, at::ScalarType>> {
 protected:
  /// Calls one op of the set, on inputs and weights, and returns its outputs.
  using Call =
      std::function<Tensors(const ops::OpSet&, const Tensors&, const std::vector<ops::Weight>&)>;

  void SetUp() override { ops::cpu::use_instruction_set(std::get<0>(GetParam())); }
  void TearDown() override {
    ops::cpu::use_instruction_set("");
    at::set_num_threads(threads_);
  }

  static at::ScalarType type() { return std::get<1>(GetParam()); }

  /// The outputs, the inputs' gradients, then the weights' gradients. Those start at 1, to show
  /// that ops add to them. With `exact`, the reference op runs in fp64.
  static Tensors run(const Call& call, const Tensors& inputs, const Tensors& weights, bool exact) {
    const auto copy = [&](const at::Tensor& x) { return exact ? x.to(at::kDouble) : x.detach(); };
    Tensors leaves;
    for (const auto& input : inputs) leaves.push_back(copy(input).requires_grad_());
    std::vector<ops::Weight> bound;
    for (const auto& weight : weights) {
      bound.push_back(
          {copy(weight), weight.new_ones(weight.sizes(), exact ? at::kDouble : at::kFloat)});
    }
    const auto kernels = exact ? ops::Kernels::kReference : ops::Kernels::kAuto;
    Tensors results = call(ops::op_set(kernels), leaves, bound);
    Tensors seeds;
    for (const auto& output : results) {
      const auto seed = normal(output.sizes(), 100 + seeds.size(), at::kBFloat16);
      seeds.push_back(output.dim() == 0 ? at::ones_like(output) : seed.to(output.scalar_type()));
    }
    for (const auto& grad : ops::backpropagate(results, seeds, leaves)) results.push_back(grad);
    for (const auto& weight : bound) results.push_back(weight.grad);
    return results;
  }

  /// Forward and backward, on a thread count that divides nothing and on one thread.
  static void expect_matches_reference(const Call& call, const Tensors& inputs,
                                       const Tensors& weights) {
    const Tensors want = run(call, inputs, weights, /*exact=*/true);
    for (const int threads : {1, 3}) {
      at::set_num_threads(threads);
      const Tensors got = run(call, inputs, weights, /*exact=*/false);
      ASSERT_EQ(got.size(), want.size());
      for (size_t index = 0; index < got.size(); ++index) {
        EXPECT_TRUE(close(got[index], want[index], tolerance(type())))
            << "result " << index << " on " << threads << " threads";
      }
    }
  }

 private:
  int threads_ = at::get_num_threads();
};

}  // namespace ingot::test
