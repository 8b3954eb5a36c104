#pragma once

#include <c10/core/Device.h>

#include <cstddef>
#include <cstdint>

namespace ingot::params {

/// From now on, CPU tensors take their memory from MemoryPool::global().
void install_caching_allocator();

struct Allocation {
  enum class Kind { kMade, kFreed, kFailed };

  Kind kind;
  uintptr_t address;
  size_t bytes;  // may be 0 when it is freed
};

/// Is called on the thread that asked, and must make no tensor.
using AllocationWatcher = void (*)(const Allocation&);

/// Reports each tensor's memory on `device` from now on. Null stops that.
void watch_allocations(c10::Device device, AllocationWatcher watcher);

}  // namespace ingot::params
