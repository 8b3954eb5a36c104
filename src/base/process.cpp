#include "base/process.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "base/files.h"
#include "base/stopwatch.h"

namespace ingot {
namespace {

const Stopwatch kSinceLoading;

/// The first line of a kernel file that starts with `prefix`, without it; "" if there is none.
std::string system_line(const fs::path& file, const std::string& prefix = "") {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    if (line.starts_with(prefix)) return line.substr(prefix.size());
  }
  return "";
}

/// The word at `index`, if it is a positive number. An absent limit is "max" or -1.
std::optional<double> positive_field(const std::string& line, int index = 0) {
  std::istringstream words(line);
  std::string skipped;
  for (int word = 0; word < index; ++word) words >> skipped;
  double number = 0;
  return words >> number && number > 0 ? std::optional(number) : std::nullopt;
}

/// This process's control group and those above it: a limit on any of them applies.
std::vector<fs::path> control_groups() {
  std::vector<fs::path> groups{"/sys/fs/cgroup"};
  for (const auto& part : fs::path(system_line("/proc/self/cgroup", "0::")).relative_path()) {
    groups.push_back(groups.back() / part);
  }
  return groups;
}

int physical_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    std::set<std::string> cores;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (!CPU_ISSET(cpu, &allowed)) continue;
      const auto siblings = system_line(
          fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
      cores.insert(siblings.empty() ? std::to_string(cpu) : siblings);
    }
    return static_cast<int>(cores.size());
  }
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

double own_age() {
#ifdef __linux__
  constexpr int kStartTimeAfterName = 19;
  const auto stat = system_line("/proc/self/stat");
  timespec now{};
  const auto ticks = positive_field(stat.substr(stat.rfind(')') + 1), kStartTimeAfterName);
  if (ticks && ::clock_gettime(CLOCK_BOOTTIME, &now) == 0) {
    return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9 -
           *ticks / static_cast<double>(::sysconf(_SC_CLK_TCK));
  }
#endif
  return kSinceLoading.seconds();
}

}  // namespace

int64_t peak_resident_bytes() {
  // On Linux, getrusage also counts what the parent had resident when it forked.
  if (const auto kib = positive_field(system_line("/proc/self/status", "VmHWM:"))) {
    return static_cast<int64_t>(*kib) * 1024;
  }
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
  return usage.ru_maxrss;
#else
  return usage.ru_maxrss * 1024;
#endif
}

int64_t resident_bytes() {
  const auto kib = positive_field(system_line("/proc/self/status", "VmRSS:"));
  return kib ? static_cast<int64_t>(*kib) * 1024 : peak_resident_bytes();
}

double seconds_since_launch() {
  static const char* const head_start = std::getenv(kHeadStartVariable);
  return own_age() + (head_start == nullptr ? 0 : positive_field(head_start).value_or(0));
}

int usable_cores() {
  double cores = physical_cores();
  const auto limit = [&](std::optional<double> quota, std::optional<double> period) {
    if (quota && period) cores = std::min(cores, std::floor(*quota / *period));
  };
  for (const auto& group : control_groups()) {
    const auto line = system_line(group / "cpu.max");
    limit(positive_field(line), positive_field(line, 1));
  }
  limit(positive_field(system_line("/sys/fs/cgroup/cpu/cpu.cfs_quota_us")),
        positive_field(system_line("/sys/fs/cgroup/cpu/cpu.cfs_period_us")));
  return std::max(1, static_cast<int>(cores));
}

int64_t usable_memory_bytes() {
  auto bytes = static_cast<double>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  const auto limit = [&](const fs::path& file) {
    bytes = std::min(bytes, positive_field(system_line(file)).value_or(bytes));
  };
  for (const auto& group : control_groups()) limit(group / "memory.max");
  limit("/sys/fs/cgroup/memory/memory.limit_in_bytes");
  return static_cast<int64_t>(bytes);
}

}  // namespace ingot
