#include "train/next_rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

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
  for (Stopwatch behind;;) {
    const Stopwatch round;
    try {
      if (!rows.portion) {
        rows.portion = loader.next([&] { return must_stop() || round.seconds() > round_seconds; });
      }
      if (!rows.portion && behind.seconds() > timeout) {
        throw std::runtime_error(fmt::format(
            "its rows have not come {:.0f} s after those of other ranks\n  fix: check that host's "
            "access to the data, or raise parallel.timeout",
            behind.seconds()));
      }
    } catch (...) {
      rows.fault = std::current_exception();
    }
    rows.blocked_seconds += round.seconds();
    const auto all =
        world.share({rows.portion ? 0.0 : 1.0, must_stop() ? 1.0 : 0.0, rows.fault ? 1.0 : 0.0});
    if (all.sum(kLacks) == 0) return rows;
    rows.failed = all.sum(kFails) > 0;
    if (rows.failed || all.sum(kStops) > 0) {
      rows.portion.reset();
      return rows;
    }
    if (all.sum(kLacks) == world.size()) behind.restart();
  }
}

}  // namespace ingot::train
