#include "hub/retry.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "base/console.h"
#include "base/units.h"
#include "hub/environment.h"
#include "hub/http.h"

namespace ingot::hub {
namespace {

constexpr double kFirstPause = 0.25;
constexpr double kLongestPause = 30;
constexpr double kStartUp = 60;
constexpr const char* kFetchFirst =
    "run `ingot fetch` with the same settings, INGOT_CACHE and HF_HOME where there is a network";

void sleep(double seconds, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, std::chrono::duration<double>(seconds),
                                         [] { return false; });
  if (stop.stop_requested()) throw Stopped();
}

}  // namespace

Retries::Retries(double seconds, double start_up_seconds)
    : seconds_(seconds), start_up_seconds_(std::min(seconds, start_up_seconds)) {}

void Retries::run(const std::string& place, const std::function<void()>& attempt,
                  const std::stop_token& stop, const std::function<bool()>& advanced) const {
  const bool starting = age_.seconds() < kStartUp;
  Stopwatch outage_time;
  double pause = kFirstPause;
  while (true) {
    try {
      attempt();
      answered_ = true;
      return;
    } catch (const Outage& outage) {
      if (!outage.unreachable) answered_ = true;
      if (advanced && advanced()) {
        outage_time.restart();
        pause = kFirstPause;
      }
      const bool never_reached = starting && !answered_;
      const double left = (never_reached ? start_up_seconds_ : seconds_) - outage_time.seconds();
      if (left <= 0 && never_reached) {
        throw Unreachable({
            .place = place,
            .cause = fmt::format("the server cannot be reached ({})", outage.what()),
            .fix = fmt::format("check the address and any proxy, or {}", kFetchFirst),
        });
      }
      if (left <= 0) {
        throw GaveUp(fmt::format("{}: {}; gave up after {}", place, outage.what(),
                                 format_duration(outage_time.seconds())));
      }
      const double wait = std::min(left, std::max(pause, outage.retry_after));
      console::warn(fmt::format("{}: {}; retrying in {:.1f} s, for up to {}", place, outage.what(),
                                wait, format_duration(left)));
      sleep(wait, stop);
      pause = std::min(2 * pause, kLongestPause);
    }
  }
}

void require_network(const std::string& place) {
  if (!is_offline()) return;
  throw InputError({.place = place,
                    .cause = "this is not in the cache, and HF_HUB_OFFLINE forbids a download",
                    .fix = kFetchFirst});
}

}  // namespace ingot::hub
