#pragma once

#include <ATen/ATen.h>
#include <gtest/gtest.h>

#include "ops/op_case.h"
#include "params/tensors.h"

namespace ingot::test {

using ops::sample_normal;
using ops::tolerance;

inline testing::AssertionResult close(const at::Tensor& got, const at::Tensor& want,
                                      double relative) {
  if (got.sizes() != want.sizes()) {
    return testing::AssertionFailure() << "shape " << got.sizes() << " is not " << want.sizes();
  }
  const double error = ops::relative_error(got.cpu(), want.cpu());
  if (error <= relative) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "off by " << error << ", and the limit is " << relative;
}

}  // namespace ingot::test
