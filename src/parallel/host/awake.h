#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace ingot::parallel {

/// Like `wait_for`, but a suspension of the whole job, as by Ctrl-Z, counts for only a moment.
template <class Condition>
bool wait_awake(std::condition_variable& signal, std::unique_lock<std::mutex>& lock, double seconds,
                const Condition& condition) {
  constexpr double kSlice = 0.1;
  for (double left = seconds; left > 0; left -= kSlice) {
    if (signal.wait_for(lock, std::chrono::duration<double>(std::min(left, kSlice)), condition))
      return true;
  }
  return condition();
}

}  // namespace ingot::parallel
