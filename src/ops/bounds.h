#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

// Measures what a device can do at best.
namespace ingot::ops {

/// The side of the smallest square product that runs near the device's best rate.
int64_t efficient_gemm_size(c10::Device device);

/// The best rate, in FLOP/s, of square products of side `size` over about `seconds`, by ingot's
/// choice of back end or by the library's.
double measure_gemm_rate(int64_t size, c10::ScalarType type, c10::Device device, double seconds);

/// In bytes a second.
struct MemoryRates {
  double reading;
  double any;  // also of passes that write, counting both directions
};

/// The best of several kinds of pass over a buffer that no cache holds.
MemoryRates measure_memory_rates(c10::Device device, double seconds);

}  // namespace ingot::ops
