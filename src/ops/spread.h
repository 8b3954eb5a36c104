#pragma once

#include <c10/core/Device.h>

#include <functional>
#include <vector>

namespace ingot::ops {

/// Calls `run(index)` for independent pieces of ATen work with these costs. On a CPU the small ones
/// get a thread each, which keeps their matrices in its cache and needs no barriers. Which get one
/// depends only on the costs and the thread count.
void spread(const std::vector<double>& costs, c10::Device device,
            const std::function<void(size_t)>& run);

}  // namespace ingot::ops
