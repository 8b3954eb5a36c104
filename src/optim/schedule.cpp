#include "optim/schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "base/console.h"
#include "base/error.h"
#include "config/changes.h"

namespace ingot::optim {
namespace {

/// A step after the warm-up.
struct Moment {
  int64_t step;
  int64_t rise;
  int64_t steps;

  /// How much of the `length` steps after `start` is done, from 0 to 1.
  double along(int64_t start, int64_t length) const {
    if (step <= start) return 0;
    return step >= start + length ? 1
                                  : static_cast<double>(step - start) / static_cast<double>(length);
  }
};

/// Each falls from 1 at 0 to 0 at 1.
const std::map<std::string, double (*)(double)>& decay_shapes() {
  static const std::map<std::string, double (*)(double)> table{
      {"linear", [](double done) { return 1 - done; }},
      {"cosine", [](double done) { return (1 + std::cos(std::numbers::pi * done)) / 2; }},
      {"1-sqrt", [](double done) { return 1 - std::sqrt(done); }},
  };
  return table;
}

double fall_to(double floor, const std::string& shape, double done) {
  return std::lerp(floor, 1.0, decay_shapes().at(shape)(done));
}

double linear_factor(const ScheduleConfig& config, Moment at) {
  return fall_to(config.min_ratio, "linear", at.along(at.rise, at.steps - at.rise));
}

double cosine_factor(const ScheduleConfig& config, Moment at) {
  const int64_t length =
      config.cosine_steps ? config.cosine_steps->steps(at.steps) : at.steps - at.rise;
  return fall_to(config.min_ratio, "cosine", at.along(at.rise, length));
}

double wsd_factor(const ScheduleConfig& config, Moment at) {
  const int64_t length = config.decay.steps(at.steps);
  return fall_to(config.min_ratio, config.decay_shape, at.along(at.steps - length, length));
}

double infinite_factor(const ScheduleConfig& config, Moment at) {
  const int64_t anneal = config.anneal.steps(at.steps);
  const double plateau = config.plateau_ratio;
  return fall_to(plateau, "cosine", at.along(at.rise, config.cooldown.steps(at.steps))) *
         std::pow(config.min_ratio / plateau, at.along(at.steps - anneal, anneal));
}

struct Schedule {
  double (*factor)(const ScheduleConfig&, Moment);
  std::vector<std::string> keys;
  /// Those of its lengths that must fit in the run beside the warm-up.
  std::vector<config::Length ScheduleConfig::*> phases;
};

const std::map<std::string, Schedule>& schedules() {
  static const std::map<std::string, Schedule> table{
      {"constant", {[](const ScheduleConfig&, Moment) { return 1.0; }}},
      {"linear", {linear_factor, {"min_ratio"}}},
      {"cosine", {cosine_factor, {"min_ratio", "cosine_steps"}}},
      {"wsd", {wsd_factor, {"decay", "decay_shape", "min_ratio"}, {&ScheduleConfig::decay}}},
      {"infinite",
       {infinite_factor,
        {"cooldown", "plateau_ratio", "anneal", "min_ratio"},
        {&ScheduleConfig::cooldown, &ScheduleConfig::anneal}}},
  };
  return table;
}

template <class Table>
std::vector<std::string> words_of(const Table& table) {
  std::vector<std::string> words;
  words.reserve(table.size());
  for (const auto& [word, meaning] : table) words.push_back(word);
  return words;
}

int64_t warmup_steps(const ScheduleConfig& config, int64_t steps) {
  return config.warmup.value_or(config::Length{config.name == "constant" ? 0 : 0.02}).steps(steps);
}

}  // namespace

void ScheduleConfig::describe(config::Keys& key) {
  key("name", name,
      "How the rate changes after the warm-up. Under optim.schedule_free the default is constant.")
      .one_of(words_of(schedules()));
  key("warmup", warmup, "Length of the linear rise; auto is 0.02, or 0 under constant.");
  key("min_ratio", min_ratio, "The last step's rate over the peak rate, under a decay.")
      .at_least(0)
      .at_most(1);
  key("cosine_steps", cosine_steps, "cosine: length of the decay; auto is all after the warm-up.");
  key("decay", decay, "wsd: length of the decay at the end.");
  key("decay_shape", decay_shape, "wsd: its form.").one_of(words_of(decay_shapes()));
  key("cooldown", cooldown, "infinite: length of the cosine from the peak to the plateau.");
  key("plateau_ratio", plateau_ratio, "infinite: the plateau's rate over the peak rate.")
      .above(0)
      .at_most(1);
  key("anneal", anneal,
      "infinite: length of the exponential decay at the end. The checkpoint before it is kept.");
}

void ScheduleConfig::settle(int64_t steps) {
  const Schedule& schedule = schedules().at(name);
  for (const auto& key : config::changed_keys(*this)) {
    if (key == "name" || key == "warmup" || std::ranges::count(schedule.keys, key) > 0) continue;
    config::warn_idle("schedule." + key, "the schedule is " + name);
  }
  const int64_t rise = warmup_steps(*this, steps);
  warmup = config::Length{static_cast<double>(rise)};
  int64_t phases = 0;
  for (const auto phase : schedule.phases) {
    const int64_t length = (this->*phase).steps(steps);
    this->*phase = {static_cast<double>(length)};
    phases += length;
  }
  if (!schedule.phases.empty() && rise + phases > steps) {
    throw InputError({.key = "schedule." + schedule.keys.front(),
                      .cause = fmt::format("{} steps of warm-up and {} of decay do not fit in {}",
                                           rise, phases, steps),
                      .fix = "shorten them, or make the run longer"});
  }
  if (name == "infinite" && min_ratio == 0 && anneal.value > 0) {
    throw InputError({.key = "schedule.min_ratio",
                      .cause = "an exponential decay never reaches 0",
                      .fix = "use a small ratio, such as 0.01"});
  }
  if (rise > steps)
    console::warn("schedule.warmup is longer than the run, which never reaches optim.lr");
}

double ScheduleConfig::factor(int64_t step, int64_t steps) const {
  const int64_t rise = warmup_steps(*this, steps);
  if (step <= rise) return static_cast<double>(step) / static_cast<double>(rise);
  return schedules().at(name).factor(*this, {step, rise, steps});
}

std::optional<int64_t> ScheduleConfig::last_on_plateau(int64_t steps) const {
  if (name != "infinite") return std::nullopt;
  return steps - anneal.steps(steps);
}

}  // namespace ingot::optim
