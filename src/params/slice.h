#pragma once

#include <ATen/core/Tensor.h>

#include <string>
#include <utility>
#include <vector>

namespace ingot::params {

using NamedTensors = std::vector<std::pair<std::string, at::Tensor>>;

/// Neighbouring elements of a tensor, in row-major order: a part of it, all, or none.
struct Slice {
  std::string name;
  std::vector<int64_t> shape;  // of the whole
  int64_t first;
  at::Tensor values;  // flat
};

}  // namespace ingot::params
