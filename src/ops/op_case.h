#pragma once

#include <functional>
#include <string>

#include "ops/op_set.h"

// Checks a form of an op against its reference, for `ingot doctor` and the tests.
namespace ingot::ops {

/// One call of an op, on seeded values.
struct OpCase {
  /// Gets the tensors below on the device and in the precision of the run, and returns the outputs.
  using Call = std::function<Tensors(const OpSet&, const Tensors&, const std::vector<Weight>&)>;

  Call call;
  Tensors inputs;
  Tensors weights;

  /// The outputs, the inputs' gradients, then the weights' gradients, all on the CPU. The last
  /// start at 1, to show that ops add to them.
  Tensors run(Kernels kernels, at::Device device) const;
  /// The same from the reference, in fp64 on the CPU.
  Tensors exact() const;

  struct Outcome {
    double error = 0;     // the largest relative one
    std::string failure;  // what the op threw, if it did; the error is then infinite
  };
  /// Of `run` with `want`, which is what `exact` gave.
  Outcome compare(const Tensors& want, Kernels kernels, at::Device device) const;
};

/// Standard normal values on the CPU that `type` holds exactly. Each `seed` gives others.
at::Tensor sample_normal(at::IntArrayRef shape, uint64_t seed, at::ScalarType type = at::kFloat);

/// The largest difference over the largest magnitude of `want`. Infinite if the shapes differ or
/// there is a NaN.
double relative_error(const at::Tensor& got, const at::Tensor& want);

/// The relative error that an op may have. bf16 has 8 bits, and ops round a few times.
constexpr double tolerance(at::ScalarType type) { return type == at::kBFloat16 ? 2e-2 : 1e-5; }

}  // namespace ingot::ops
