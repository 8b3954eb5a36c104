#include "ops/memory_meter.h"

#include <ATen/DeviceAccelerator.h>

#include <utility>

#include "base/process.h"

namespace ingot::ops {

MemoryUse MemoryMeter::read() {
  if (device_.is_cpu()) {
    // The system's own peak could be reset, but that would mislead `time` and the scheduler. If it
    // has not risen, the present size stands in: the pool keeps what a step has touched.
    const int64_t highest = peak_resident_bytes();
    const bool rose = highest > std::exchange(highest_resident_, highest);
    return {rose ? highest : resident_bytes(), highest, 0};
  }
  constexpr auto kAllPools = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
  const auto stats = at::accelerator::getDeviceStats(device_.index());
  at::accelerator::resetPeakStats(device_.index());
  return {stats.allocated_bytes[kAllPools].peak, stats.reserved_bytes[kAllPools].peak,
          stats.num_alloc_retries};
}

}  // namespace ingot::ops
