#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "base/json.h"
#include "base/stopwatch.h"
#include "params/allocator.h"

namespace ingot::params {

/// While it lives, it knows who holds each tensor's memory on a device. The owner of a buffer is
/// the Activity in which it was made. There can be one at a time.
class MemoryHistory {
 public:
  /// `on_failure` gets a snapshot at the moment that an allocation fails.
  MemoryHistory(c10::Device device, std::function<void(const Json&)> on_failure);
  ~MemoryHistory();
  MemoryHistory(const MemoryHistory&) = delete;
  MemoryHistory& operator=(const MemoryHistory&) = delete;

  /// The live buffers, their sums by owner, and the latest events: see docs/formats.md.
  Json snapshot() const;

 private:
  struct Event {
    Allocation allocation;
    const std::string* owner;
    double seconds;
  };

  static void record(const Allocation& allocation);
  Json describe() const;

  c10::Device device_;
  std::function<void(const Json&)> on_failure_;
  Stopwatch clock_;
  std::set<std::string> owners_;
  std::map<uintptr_t, Event> live_;
  std::deque<Event> events_;
};

}  // namespace ingot::params
