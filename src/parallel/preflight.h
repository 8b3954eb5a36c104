#pragma once

#include <vector>

#include "base/json.h"
#include "parallel/group.h"

namespace ingot::parallel {

struct Preflight {
  std::vector<at::Tensor> samples;  // one of each type to try, on its device
  double spare_bytes;               // the same on all ranks
};

/// Checks and times each collective at sizes from 1 KiB to 128 MiB, and returns this rank's
/// figures. All members call it. A wrong value is a std::runtime_error that names the collective.
Json run_preflight(Group& group, const Preflight& preflight);

}  // namespace ingot::parallel
