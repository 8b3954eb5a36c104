#pragma once

#include <optional>
#include <string>

#include "config/keys.h"

namespace ingot::optim {

struct ScheduleConfig {
  std::string name = "cosine";
  config::Auto<config::Length> warmup;
  double min_ratio = 0.1;
  config::Auto<config::Length> cosine_steps;
  config::Length decay{0.1};
  std::string decay_shape = "linear";
  config::Length cooldown{0.6};
  double plateau_ratio = 0.55;
  config::Length anneal{0.14};

  void describe(config::Keys& key);

  /// Turns the lengths that it reads into steps of a run of this length, and checks that they fit.
  void settle(int64_t steps);
  /// What multiplies every group's rate at `step`, from 1 to `steps`.
  double factor(int64_t step, int64_t steps) const;
  /// The step after which `infinite` anneals, and from which a longer run can go on.
  std::optional<int64_t> last_on_plateau(int64_t steps) const;
};

}  // namespace ingot::optim
