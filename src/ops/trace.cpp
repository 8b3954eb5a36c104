#include "ops/trace.h"

#include <ATen/DeviceAccelerator.h>
#include <ATen/record_function.h>

#include "ops/device.h"

namespace ingot::ops {
namespace {

constexpr int kHostTrack = 0;
constexpr int kDeviceTrack = 1;

/// LibTorch's callbacks are plain functions.
thread_local Trace* active = nullptr;

Json track(int id, const std::string& name) {
  return {
      {"name", "thread_name"}, {"ph", "M"}, {"pid", 0}, {"tid", id}, {"args", {{"name", name}}}};
}

}  // namespace

Trace::Trace(c10::Device device) : device_(device) {
  wait_for(device);
  clock_.restart();
  mark(origin_);
  const auto enter = [](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
    if (active != nullptr) active->open(call.name(), /*is_activity=*/false);
    return nullptr;
  };
  const auto leave = [](const at::RecordFunction&, at::ObserverContext*) {
    if (active != nullptr) active->end();
  };
  callback_ = at::addThreadLocalCallback(
      at::RecordFunctionCallback(enter, leave).scopes({at::RecordScope::FUNCTION}));
  active = this;
  Activity::listen(this);
}

Trace::~Trace() {
  Activity::listen(nullptr);
  active = nullptr;
  at::removeCallback(callback_);
}

void Trace::mark(Span& span) const {
  if (device_.is_cpu() || !span.is_activity) return;
  span.marks.emplace_back(device_.type(), c10::EventFlag::BACKEND_DEFAULT)
      .record(at::accelerator::getCurrentStream(device_.index()));
}

void Trace::open(std::string_view name, bool is_activity) {
  open_.push_back(&spans_.emplace_back(Span{std::string(name), is_activity, clock_.seconds()}));
  mark(*open_.back());
}

void Trace::end() {
  mark(*open_.back());
  open_.back()->end = clock_.seconds();
  open_.pop_back();
}

Json Trace::events() const {
  wait_for(device_);
  Json events = Json::array({track(kHostTrack, "host")});
  if (!device_.is_cpu()) events.push_back(track(kDeviceTrack, device_name(device_)));
  for (const Span& span : spans_) {
    if (!span.end) continue;
    const auto add = [&](int id, double begin, double end) {
      events.push_back({{"name", span.name},
                        {"cat", span.is_activity ? "ingot" : "aten"},
                        {"ph", "X"},
                        {"pid", 0},
                        {"tid", id},
                        {"ts", begin * 1e6},
                        {"dur", (end - begin) * 1e6}});
    };
    add(kHostTrack, span.begin, *span.end);
    if (span.marks.empty()) continue;
    const auto seconds = [&](size_t index) {
      return origin_.marks[0].elapsedTime(span.marks[index]) / 1e3;
    };
    add(kDeviceTrack, seconds(0), seconds(1));
  }
  return {{"traceEvents", events}, {"displayTimeUnit", "ms"}};
}

}  // namespace ingot::ops
