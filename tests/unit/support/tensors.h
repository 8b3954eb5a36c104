#pragma once

#include <ATen/ATen.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "base/random.h"
#include "params/tensors.h"

namespace ingot::test {

/// Standard normal values that `type` holds exactly. Each call with a new `seed` gives others.
inline at::Tensor normal(at::IntArrayRef shape, uint64_t seed, at::ScalarType type = at::kFloat) {
  const Random random(seed, "test");
  std::vector<float> values(c10::multiply_integers(shape));
  for (size_t index = 0; index < values.size(); ++index) values[index] = random.normal(index);
  return tensors::from_values<float>(values, at::kCPU).view(shape).to(type);
}

/// Of an op's result, relative to its largest magnitude. bf16 has 8 bits, and ops round a few
/// times.
inline double tolerance(at::ScalarType type) { return type == at::kBFloat16 ? 2e-2 : 1e-5; }

inline testing::AssertionResult close(const at::Tensor& got, const at::Tensor& want,
                                      double relative) {
  if (got.sizes() != want.sizes()) {
    return testing::AssertionFailure() << "shape " << got.sizes() << " is not " << want.sizes();
  }
  if (want.numel() == 0) return testing::AssertionSuccess();
  const auto error = (got.to(at::kDouble) - want).abs().max().item<double>();
  const double limit = relative * want.abs().max().item<double>();
  if (error <= limit) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "off by " << error << ", and the limit is " << limit;
}

}  // namespace ingot::test
