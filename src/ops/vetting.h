#pragma once

#include <string>
#include <vector>

#include "ops/op_set.h"

namespace ingot::ops {

struct Vetted {
  OpSet ops;
  std::vector<std::string> faults;  // one for each op that was replaced, which it names
};

/// The quick form of `doctor`'s check. Runs each op that has CUDA kernels against its reference, at
/// an aligned size and a ragged one, and puts the portable form in place of one that fails.
/// Products must not be rounded to TF32 meanwhile. A kernel that leaves the GPU unusable is an
/// InputError.
Vetted vet_kernels(c10::Device device, at::ScalarType type);

}  // namespace ingot::ops
