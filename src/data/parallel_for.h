#pragma once

#include <cstdint>
#include <exception>

namespace ingot::data {

/// Calls `task(index)` for 0 … count-1 on the OpenMP threads. Of the exceptions that the tasks
/// throw, the one of the lowest index is thrown on, so that it does not depend on the threads.
template <class Task>
void parallel_for(int64_t count, const Task& task) {
  std::exception_ptr error;
  int64_t failed = count;
#pragma omp parallel for schedule(dynamic) if (count > 1)
  for (int64_t index = 0; index < count; ++index) {
    try {
      task(index);
    } catch (...) {
#pragma omp critical
      if (index < failed) {
        failed = index;
        error = std::current_exception();
      }
    }
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace ingot::data
