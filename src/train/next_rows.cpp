#include "train/next_rows.h"

#include <algorithm>

#include "base/activity.h"
#include "base/stopwatch.h"
#include "parallel/world.h"

namespace ingot::train {

NextRows next_rows(data::Loader& loader, const std::function<bool()>& must_stop, double timeout) {
  enum Column { kLacks, kStops, kFails };
  const Activity activity("data wait");
  parallel::World& world = parallel::world();
  const double round_seconds = std::min(0.5, timeout / 4);
  NextRows rows;
  for (double behind = 0;; behind += round_seconds) {
    const Stopwatch round;
    try {
      if (!rows.portion) {
        rows.portion = loader.next([&] { return must_stop() || round.seconds() > round_seconds; });
      }
    } catch (...) {
      rows.fault = std::current_exception();
    }
    rows.blocked_seconds += round.seconds();
    rows.stuck = !rows.portion && !rows.fault && behind > timeout;
    const auto all = world.share(
        {rows.portion ? 0.0 : 1.0, must_stop() ? 1.0 : 0.0, rows.fault || rows.stuck ? 1.0 : 0.0});
    if (all.sum(kLacks) == 0) return rows;
    rows.failed = all.sum(kFails) > 0;
    if (rows.failed || all.sum(kStops) > 0) {
      rows.portion.reset();
      return rows;
    }
    if (all.sum(kLacks) == world.size()) behind = 0;
  }
}

}  // namespace ingot::train
