#include "params/allocator.h"

#include <c10/core/CPUAllocator.h>
#ifdef INGOT_CUDA_ARCHITECTURES
#include <c10/cuda/CUDACachingAllocator.h>
#endif

#include <atomic>
#include <mutex>

#include "base/memory_pool.h"

namespace ingot::params {
namespace {

using Happening = Allocation::Kind;

std::atomic<AllocationWatcher> cpu_watcher = nullptr;
std::atomic<AllocationWatcher> gpu_watcher = nullptr;

void report(const std::atomic<AllocationWatcher>& watcher, const Allocation& allocation) {
  if (const auto function = watcher.load()) function(allocation);
}

class CachingAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    void* data = bytes == 0 ? nullptr : take(bytes);
    return {data, data, &release, c10::Device(c10::kCPU)};
  }

  c10::DeleterFnPtr raw_deleter() const override { return &release; }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  static void* take(size_t bytes) {
    try {
      void* data = MemoryPool::global().allocate(bytes);
      report(cpu_watcher, {Happening::kMade, reinterpret_cast<uintptr_t>(data), bytes});
      return data;
    } catch (const std::bad_alloc&) {
      report(cpu_watcher, {Happening::kFailed, 0, bytes});
      throw;
    }
  }

  static void release(void* data) {
    report(cpu_watcher, {Happening::kFreed, reinterpret_cast<uintptr_t>(data), 0});
    MemoryPool::global().release(data);
  }
};

/// LibTorch has no way to take a tracker off again.
void attach_gpu_tracker() {
#ifdef INGOT_CUDA_ARCHITECTURES
  using Entry = c10::cuda::CUDACachingAllocator::TraceEntry;
  c10::cuda::CUDACachingAllocator::attachAllocatorTraceTracker([](const Entry& entry) {
    for (const auto& [action, kind] : {std::pair{Entry::ALLOC, Happening::kMade},
                                       {Entry::FREE_REQUESTED, Happening::kFreed},
                                       {Entry::OOM, Happening::kFailed}}) {
      if (entry.action_ == action) report(gpu_watcher, {kind, entry.addr_, entry.size_});
    }
  });
#endif
}

}  // namespace

void install_caching_allocator() {
  static auto* const allocator = new CachingAllocator;
  c10::SetCPUAllocator(allocator, /*priority=*/1);
}

void watch_allocations(c10::Device device, AllocationWatcher watcher) {
  (device.is_cpu() ? cpu_watcher : gpu_watcher) = watcher;
  static std::once_flag attached;
  if (!device.is_cpu()) std::call_once(attached, attach_gpu_tracker);
}

}  // namespace ingot::params
