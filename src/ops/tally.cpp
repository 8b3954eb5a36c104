#include "ops/tally.h"

#include "ops/cpu/threads.h"
#include "ops/device.h"

namespace ingot::ops {
namespace {

Tally* counting = nullptr;

}  // namespace

Tally::Tally(c10::Device device) : device_(device) {
  wait_for(device);
  clock_.restart();
  counting = this;
  Activity::listen(this);
}

Tally::~Tally() {
  Activity::listen(nullptr);
  counting = nullptr;
}

bool Tally::is_counting() { return counting != nullptr; }

void Tally::count(Work work) {
  if (!is_counting()) return;
  const std::scoped_lock lock(counting->mutex_);
  Work& sum = counting->rows_[counting->open_.back()].work;
  sum.flops += work.flops;
  sum.bytes += work.bytes;
}

void Tally::charge_time() {
  wait_for(device_);
  rows_[open_.back()].seconds += clock_.seconds();
  clock_.restart();
}

// Where threads take whole tasks side by side, this one's products stand for no others. Their
// work and time then stay with the op.
void Tally::begin(std::string_view name) {
  if (cpu::is_inside_body()) return;
  charge_time();
  open_.push_back(name == kProducts ? open_.back() + " " + std::string(name) : std::string(name));
}

void Tally::end() {
  if (cpu::is_inside_body()) return;
  charge_time();
  open_.pop_back();
}

}  // namespace ingot::ops
