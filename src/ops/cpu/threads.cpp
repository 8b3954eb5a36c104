#include "ops/cpu/threads.h"

#include <omp.h>

#include <algorithm>

namespace ingot::ops::cpu {

int thread_count() { return omp_get_max_threads(); }

void parallel_ranges(int64_t count, int64_t cost,
                     const std::function<void(int64_t, int64_t)>& body) {
  constexpr int64_t kElementsPerThread = 8192;
  const int64_t parts =
      std::min({int64_t{thread_count()}, count, count * cost / kElementsPerThread});
  if (parts <= 1) {
    body(0, count);
    return;
  }
#pragma omp parallel for schedule(static)
  for (int64_t part = 0; part < parts; ++part) {
    body(count * part / parts, count * (part + 1) / parts);
  }
}

void parallel_tasks(int64_t count, const std::function<void(int64_t, int)>& body) {
#pragma omp parallel for schedule(dynamic)
  for (int64_t task = 0; task < count; ++task) body(task, omp_get_thread_num());
}

}  // namespace ingot::ops::cpu
