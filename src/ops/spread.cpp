#include "ops/spread.h"

#include <algorithm>
#include <exception>
#include <numeric>

#include "ops/cpu/threads.h"

namespace ingot::ops {

void spread(const std::vector<double>& costs, c10::Device device,
            const std::function<void(size_t)>& run) {
  std::vector<size_t> order(costs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return costs[index]; });

  // One that would keep its thread busy after the others have finished gets all threads instead.
  const int threads = device.is_cpu() ? cpu::thread_count() : 1;
  double rest = std::accumulate(costs.begin(), costs.end(), 0.0);
  size_t next = 0;
  for (; next < order.size() && (threads == 1 || costs[order[next]] * threads > rest); ++next) {
    run(order[next]);
    rest -= costs[order[next]];
  }
  std::vector<std::exception_ptr> faults(order.size() - next);
  cpu::parallel_tasks(std::ssize(faults), [&](int64_t task, int /*thread*/) {
    try {
      run(order[next + task]);
    } catch (...) {
      faults[task] = std::current_exception();
    }
  });
  for (const auto& fault : faults) {
    if (fault) std::rethrow_exception(fault);
  }
}

}  // namespace ingot::ops
