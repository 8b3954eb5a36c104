#include "optim/schedule.h"

#include <cmath>
#include <map>
#include <numbers>

#include "base/console.h"

namespace ingot::optim {
namespace {

/// From the share of the steps after warm-up that are done, to the height between min_ratio and 1.
using Decay = double (*)(double);

const std::map<std::string, Decay>& decays() {
  static const std::map<std::string, Decay> table{
      {"constant", [](double) { return 1.0; }},
      {"cosine", [](double done) { return (1 + std::cos(std::numbers::pi * done)) / 2; }},
  };
  return table;
}

int64_t warmup_steps(const ScheduleConfig& config, int64_t steps) {
  return config.warmup.value_or(config::Length{config.name == "constant" ? 0 : 0.02}).steps(steps);
}

}  // namespace

void ScheduleConfig::describe(config::Keys& key) {
  std::vector<std::string> names;
  for (const auto& [word, decay] : decays()) names.push_back(word);
  key("name", name, "How the rate changes after the warm-up.").one_of(names);
  key("warmup", warmup, "Length of the linear rise; auto is 0.02, or 0 under constant.");
  key("min_ratio", min_ratio, "The last step's rate over the peak rate, under a decay.")
      .at_least(0)
      .at_most(1);
}

void ScheduleConfig::settle(int64_t steps) {
  const int64_t rise = warmup_steps(*this, steps);
  warmup = config::Length{static_cast<double>(rise)};
  if (rise > steps)
    console::warn("schedule.warmup is longer than the run, which never reaches optim.lr");
  if (name == "constant" && min_ratio != ScheduleConfig().min_ratio)
    console::warn("schedule.min_ratio has no effect here: the schedule is constant");
}

double ScheduleConfig::factor(int64_t step, int64_t steps) const {
  const int64_t rise = warmup_steps(*this, steps);
  if (step <= rise) return static_cast<double>(step) / static_cast<double>(rise);
  const double done = static_cast<double>(step - rise) / static_cast<double>(steps - rise);
  return std::lerp(min_ratio, 1.0, decays().at(name)(done));
}

}  // namespace ingot::optim
