#pragma once

#include <cstdint>

// This process and the machine that it runs on.
namespace ingot {

/// The largest resident size so far.
int64_t peak_resident_bytes();

/// The present one; the peak where the system does not tell.
int64_t resident_bytes();

/// Tells the ranks how long their supervisor had been running.
inline constexpr const char* kHeadStartVariable = "INGOT_HEAD_START";

/// Since the process or its supervisor was created, so with the launcher and the loading of
/// libraries.
double seconds_since_launch();

/// The physical cores that this process may run on, within any container's quota.
int usable_cores();

/// The machine's memory, within any container's limit.
int64_t usable_memory_bytes();

}  // namespace ingot
