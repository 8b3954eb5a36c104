#pragma once

#include <cstdint>
#include <functional>

// The OpenMP threads that LibTorch and oneDNN use too. Bodies must not throw.
namespace ingot::ops::cpu {

int thread_count();

/// Calls `body(begin, end)` on one range of 0 … count per thread. `cost` is the elements that one
/// item touches: work too small to repay a barrier stays on the caller's thread.
void parallel_ranges(int64_t count, int64_t cost,
                     const std::function<void(int64_t, int64_t)>& body);

/// Calls `body(task, thread)` for each task, handing them out as threads come free.
void parallel_tasks(int64_t count, const std::function<void(int64_t, int)>& body);

}  // namespace ingot::ops::cpu
