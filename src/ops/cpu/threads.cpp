#include "ops/cpu/threads.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <vector>

namespace ingot::ops::cpu {

int thread_count() { return omp_get_max_threads(); }

bool is_inside_body() { return omp_get_level() > 0; }

void parallel_parts(int64_t count, const std::function<void(int64_t)>& body) {
  if (count == 1) {
    body(0);
    return;
  }
#pragma omp parallel for schedule(static)
  for (int64_t part = 0; part < count; ++part) body(part);
}

void parallel_ranges(int64_t count, int64_t cost,
                     const std::function<void(int64_t, int64_t)>& body) {
  constexpr int64_t kElementsPerThread = 8192;
  const int64_t parts = std::max<int64_t>(
      std::min({int64_t{free_threads()}, count, count * cost / kElementsPerThread}), 1);
  parallel_parts(parts,
                 [&](int64_t part) { body(count * part / parts, count * (part + 1) / parts); });
}

void parallel_tasks(int64_t count, const std::function<void(int64_t, int)>& body) {
#pragma omp parallel for schedule(dynamic)
  for (int64_t task = 0; task < count; ++task) body(task, omp_get_thread_num());
}

void parallel_tasks_by_range(int64_t count, const std::function<void(int64_t, int)>& body) {
  struct alignas(64) Counter {
    std::atomic<int64_t> taken = 0;
  };
  const int threads = free_threads();
  std::vector<Counter> counters(threads);
  parallel_parts(threads, [&](int64_t thread) {
    for (int64_t turn = 0; turn < threads; ++turn) {
      const int64_t range = (thread + turn) % threads;
      const auto take = [&] { return count * range / threads + counters[range].taken++; };
      for (int64_t task = take(); task < count * (range + 1) / threads; task = take())
        body(task, static_cast<int>(thread));
    }
  });
}

}  // namespace ingot::ops::cpu
