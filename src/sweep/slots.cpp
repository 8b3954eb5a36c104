#include "sweep/slots.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include "base/console.h"
#include "base/process.h"
#include "base/units.h"
#include "sweep/grid.h"

namespace ingot::sweep {
namespace {

constexpr const char* kVisibleGpus = "CUDA_VISIBLE_DEVICES";
constexpr const char* kThreads = "OMP_NUM_THREADS";
constexpr const char* kWaitPolicy = "OMP_WAIT_POLICY";

/// As the driver knows them, which is not by their place among the visible ones.
std::vector<std::string> gpu_names(int64_t count) {
  const char* visible = std::getenv(kVisibleGpus);
  auto names = visible == nullptr ? std::vector<std::string>() : split_values(visible);
  while (std::ssize(names) < count) names.push_back(std::to_string(names.size()));
  return names;
}

int64_t jobs_that_fit(const Demand& demand) {
  if (demand.gpus == 0) {
    const double bytes = demand.memory_bytes * static_cast<double>(demand.jobs * demand.ranks);
    const auto available = static_cast<double>(usable_memory_bytes());
    if (bytes > available) {
      console::warn(fmt::format("{} runs at once need about {} of memory, but there is {}",
                                demand.jobs, format_bytes(bytes), format_bytes(available)));
    }
    return demand.jobs;
  }
  const int64_t most = std::max<int64_t>(demand.gpus / demand.ranks, 1);
  if (demand.jobs <= most) return demand.jobs;
  console::warn(fmt::format("--jobs is lowered to {}: a run takes {} of the {} visible GPUs", most,
                            std::min(demand.ranks, demand.gpus), demand.gpus));
  return most;
}

}  // namespace

std::vector<Variables> share_machine(const Demand& demand, int64_t cores) {
  const int64_t jobs = jobs_that_fit(demand);
  if (jobs == 1) return {Variables()};
  Variables shared;
  int64_t threads = std::max<int64_t>(cores / (jobs * demand.ranks), 1);
  if (const char* given = std::getenv(kThreads)) {
    threads = std::strtol(given, nullptr, 10);
  } else {
    shared[kThreads] = std::to_string(threads);
  }
  // Threads that spin while they wait would take the cores of those that work.
  if (jobs * demand.ranks * std::max(threads, demand.threads) > cores &&
      std::getenv(kWaitPolicy) == nullptr) {
    shared[kWaitPolicy] = "passive";
  }
  std::vector<Variables> slots(jobs, shared);
  const auto names = gpu_names(demand.gpus);
  for (int64_t job = 0; job < jobs && demand.gpus > 0; ++job) {
    const auto first = names.begin() + job * demand.ranks;
    slots[job][kVisibleGpus] = fmt::to_string(fmt::join(first, first + demand.ranks, ","));
  }
  return slots;
}

}  // namespace ingot::sweep
