#include "params/memory_history.h"

#include <array>
#include <mutex>
#include <utility>

#include "base/activity.h"

namespace ingot::params {
namespace {

constexpr size_t kEventsKept = 100'000;

std::mutex mutex;
MemoryHistory* active = nullptr;

}  // namespace

MemoryHistory::MemoryHistory(c10::Device device, std::function<void(const Json&)> on_failure)
    : device_(device), on_failure_(std::move(on_failure)) {
  watch_allocations(device, record);
  const std::scoped_lock lock(mutex);
  active = this;
}

MemoryHistory::~MemoryHistory() {
  watch_allocations(device_, nullptr);
  const std::scoped_lock lock(mutex);
  active = nullptr;
}

void MemoryHistory::record(const Allocation& allocation) {
  const std::scoped_lock lock(mutex);
  if (active == nullptr) return;
  MemoryHistory& self = *active;
  Event event{allocation, nullptr, self.clock_.seconds()};
  if (allocation.kind == Allocation::Kind::kFreed) {
    const auto made = self.live_.extract(allocation.address);
    if (made.empty()) return;
    event.owner = made.mapped().owner;
    event.allocation.bytes = made.mapped().allocation.bytes;
  } else {
    const auto path = Activity::path();
    event.owner = &*self.owners_.insert(path.empty() ? "other" : path).first;
  }
  if (allocation.kind == Allocation::Kind::kMade) self.live_[allocation.address] = event;
  if (self.events_.size() == kEventsKept) self.events_.pop_front();
  self.events_.push_back(event);
  if (allocation.kind == Allocation::Kind::kFailed) self.on_failure_(self.describe());
}

Json MemoryHistory::snapshot() const {
  const std::scoped_lock lock(mutex);
  return describe();
}

Json MemoryHistory::describe() const {
  const auto buffer = [](const Event& event) {
    return Json{{"owner", *event.owner},
                {"bytes", event.allocation.bytes},
                {"address", event.allocation.address},
                {"seconds", event.seconds}};
  };
  size_t total = 0;
  std::map<std::string, size_t> by_owner;
  Json live = Json::array();
  for (const auto& [address, event] : live_) {
    total += event.allocation.bytes;
    by_owner[*event.owner] += event.allocation.bytes;
    live.push_back(buffer(event));
  }
  Json events = Json::array();
  constexpr std::array kActions{"allocate", "free", "fail"};
  for (const Event& event : events_) {
    events.emplace_back(buffer(event))["action"] =
        kActions.at(static_cast<size_t>(event.allocation.kind));
  }
  return {{"device", device_.str()},
          {"live_bytes", total},
          {"bytes_by_owner", by_owner},
          {"live", std::move(live)},
          {"events", std::move(events)}};
}

}  // namespace ingot::params
