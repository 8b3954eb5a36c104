#pragma once

#include <c10/core/Device.h>

#include <cstdint>

namespace ingot::ops {

struct MemoryUse {
  int64_t peak_bytes;          // in use
  int64_t reserved_bytes;      // taken from the system or the device, at the peak
  int64_t failed_allocations;  // so far; a GPU's allocator then empties its cache and tries again
};

/// Reads the use of a device's memory since the last reading.
class MemoryMeter {
 public:
  explicit MemoryMeter(c10::Device device) : device_(device) {}

  MemoryUse read();

 private:
  c10::Device device_;
  int64_t highest_resident_ = 0;
};

}  // namespace ingot::ops
