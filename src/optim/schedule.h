#pragma once

#include <string>

#include "config/keys.h"

namespace ingot::optim {

struct ScheduleConfig {
  std::string name = "cosine";
  config::Auto<config::Length> warmup;
  double min_ratio = 0.1;

  void describe(config::Keys& key);

  /// Turns the warm-up into steps of a run of this length.
  void settle(int64_t steps);
  /// What multiplies every group's rate at `step`, from 1 to `steps`.
  double factor(int64_t step, int64_t steps) const;
};

}  // namespace ingot::optim
