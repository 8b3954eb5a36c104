#include "params/traffic.h"

#include <algorithm>

namespace ingot::params {

Traffic::Traffic(const Store& store, std::vector<std::vector<size_t>> stops)
    : store_(&store), stops_(std::move(stops)) {}

const std::vector<size_t>& Traffic::units_at(size_t stop) const {
  static const std::vector<size_t> none;
  return stop < stops_.size() ? stops_[stop] : none;
}

void Traffic::arrive() {
  for (const size_t stop : {stop_, stop_ + 1}) {
    for (const size_t unit : units_at(stop)) store_->unit(unit).prefetch();
  }
  for (const size_t unit : units_at(stop_)) store_->unit(unit).fetch();
}

void Traffic::leave() {
  const auto& next = units_at(stop_ + 1);
  for (const size_t unit : units_at(stop_++)) {
    if (store_->options().layout.reshard && std::ranges::count(next, unit) == 0) {
      store_->unit(unit).release();
    }
  }
}

void Traffic::reduce(const std::vector<size_t>& units, bool last) {
  if (units.empty() || (!last && store_->options().layout.reduce == parallel::Reduce::kStep))
    return;
  for (const size_t unit : units) store_->unit(unit).start_reduction(last);
  // Those before have had a stop's time, and their memory serves the next.
  for (const size_t unit : reduced_) store_->unit(unit).finish_scatter();
  reduced_.insert(reduced_.end(), units.begin(), units.end());
}

void Traffic::finish() {
  for (const size_t unit : std::exchange(reduced_, {})) store_->unit(unit).finish_reduction();
}

}  // namespace ingot::params
