#pragma once

#include <cstdint>
#include <functional>

// The OpenMP threads that LibTorch and oneDNN use too. Bodies must not throw.
namespace ingot::ops::cpu {

int thread_count();
/// Whether the caller is one of several threads that run bodies.
bool is_inside_body();
/// Those that the caller can have: only itself inside a body.
inline int free_threads() { return is_inside_body() ? 1 : thread_count(); }

/// Calls `body(part)` for each part, the same on the same thread from call to call.
void parallel_parts(int64_t count, const std::function<void(int64_t)>& body);

/// Calls `body(begin, end)` on one range of 0 … count per thread. `cost` is the elements that one
/// item touches: work too small to repay a barrier stays on the caller's thread.
void parallel_ranges(int64_t count, int64_t cost,
                     const std::function<void(int64_t, int64_t)>& body);

/// Calls `body(task, thread)` for each task, handing them out as threads come free.
void parallel_tasks(int64_t count, const std::function<void(int64_t, int)>& body);
/// The same, but a thread first takes the tasks of its own range, as `parallel_ranges` cuts them.
/// Tasks that go by rows then find those in the cache that wrote them.
void parallel_tasks_by_range(int64_t count, const std::function<void(int64_t, int)>& body);

}  // namespace ingot::ops::cpu
