#include "ops/op_case.h"

#include <ATen/TensorOperators.h>
#include <c10/util/accumulate.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/random.h"
#include "params/tensors.h"

namespace ingot::ops {
namespace {

constexpr double kEndlessError = std::numeric_limits<double>::infinity();

Tensors run_case(const OpCase& test, const OpSet& ops, at::Device device, bool exact) {
  const auto copy = [&](const at::Tensor& x) {
    return x.to(device, exact ? at::kDouble : x.scalar_type(), /*non_blocking=*/false,
                /*copy=*/true);
  };
  Tensors leaves;
  for (const auto& input : test.inputs) leaves.push_back(leaf(copy(input)));
  std::vector<Weight> weights;
  for (const auto& weight : test.weights) {
    const auto value = copy(weight);
    weights.push_back({value, value.new_ones(value.sizes(), exact ? at::kDouble : at::kFloat)});
  }

  Tensors results = test.call(ops, leaves, weights);
  Tensors seeds;
  for (const auto& output : results) {
    const auto seed = sample_normal(output.sizes(), 100 + seeds.size(), at::kBFloat16);
    seeds.push_back(output.dim() == 0 ? output.new_ones({}) : seed.to(output));
  }
  for (const auto& grad : backpropagate(results, seeds, leaves)) results.push_back(grad);
  for (const auto& weight : weights) results.push_back(weight.grad);
  for (auto& result : results) result = result.detach().cpu();
  return results;
}

}  // namespace

Tensors OpCase::run(Kernels kernels, at::Device device) const {
  return run_case(*this, op_set(kernels, device), device, /*exact=*/false);
}

Tensors OpCase::exact() const {
  return run_case(*this, op_set(Kernels::kReference, at::kCPU), at::kCPU, /*exact=*/true);
}

OpCase::Outcome OpCase::compare(const Tensors& want, Kernels kernels, at::Device device) const {
  try {
    const Tensors got = run(kernels, device);
    double error = 0;
    for (size_t index = 0; index < want.size(); ++index)
      error = std::max(error, relative_error(got.at(index), want[index]));
    return {error};
  } catch (const c10::Error& thrown) {
    return {kEndlessError, thrown.what_without_backtrace()};
  } catch (const std::runtime_error& thrown) {
    return {kEndlessError, thrown.what()};
  }
}

at::Tensor sample_normal(at::IntArrayRef shape, uint64_t seed, at::ScalarType type) {
  const Random random(seed, "test");
  std::vector<float> values(c10::multiply_integers(shape));
  for (size_t index = 0; index < values.size(); ++index) values[index] = random.normal(index);
  return tensors::from_values<float>(values, at::kCPU).view(shape).to(type);
}

double relative_error(const at::Tensor& got, const at::Tensor& want) {
  if (got.sizes() != want.sizes()) return kEndlessError;
  if (want.numel() == 0) return 0;
  const auto error = (got.to(at::kDouble) - want).abs().max().item<double>();
  if (std::isnan(error)) return kEndlessError;
  return error == 0 ? 0 : error / want.abs().max().item<double>();
}

}  // namespace ingot::ops
