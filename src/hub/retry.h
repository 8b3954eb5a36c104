#pragma once

#include <atomic>
#include <functional>
#include <stdexcept>
#include <stop_token>
#include <string>

#include "base/error.h"
#include "base/stopwatch.h"

namespace ingot::hub {

/// No connection could be made at start-up: the address is wrong, or there is no network.
struct Unreachable : InputError {
  using InputError::InputError;
};

/// An outage has lasted too long.
struct GaveUp : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Decides how long outages are waited out. Safe to share between threads.
class Retries {
 public:
  /// An outage may last `seconds`. In the first minute, until some server has answered, a failure
  /// to connect may last only `start_up_seconds`.
  Retries(double seconds, double start_up_seconds);

  /// Calls `attempt` again, after a warning and a growing pause, while it throws an Outage. If
  /// `advanced` says that a failed attempt got further than those before, the outage counts as new.
  /// Gives up with Unreachable or GaveUp, and ends with Stopped if asked to.
  void run(const std::string& place, const std::function<void()>& attempt,
           const std::stop_token& stop = {}, const std::function<bool()>& advanced = {}) const;

  double seconds() const { return seconds_; }

 private:
  double seconds_;
  double start_up_seconds_;
  Stopwatch age_;
  mutable std::atomic<bool> answered_ = false;
};

/// Throws an InputError if the network is forbidden. `place` is what the cache lacks.
void require_network(const std::string& place);

}  // namespace ingot::hub
