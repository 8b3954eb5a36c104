#include "model/window_schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/console.h"
#include "base/error.h"

namespace ingot::model {

void WindowSchedule::describe(config::Keys& key) {
  key("start", start, "The window of the first step.").at_least(1);
  key("end", end, "The largest window; auto is train.seq_len.").at_least(1);
  key("rate", rate, "Tokens that it gains in a step.").at_least(0);
  key("shape", shape, "sliding sees that many earlier tokens; block cuts each row into such runs.");
  key("yarn", yarn, "Stretch the rotary frequencies whenever the window grows.");
  key("yarn_alpha", yarn_alpha, "Pairs with fewer turns in the window are stretched in full.")
      .at_least(0);
  key("yarn_beta", yarn_beta, "Pairs with more are left alone.").at_least(0);
}

void WindowSchedule::settle(int64_t seq_len, const std::vector<Rope>& ropes) {
  end = end.value_or(seq_len);
  if (start > *end) {
    throw InputError(
        {.key = "train.window.start",
         .cause = fmt::format("{} is beyond train.window.end, which is {}", start, *end),
         .fix = "lower it, or raise the end"});
  }
  if (!yarn) return;
  if (ropes.empty() || std::ranges::any_of(ropes, &Rope::depends_on_length)) {
    throw InputError({.key = "train.window.yarn",
                      .cause = ropes.empty()
                                   ? "the model has no rotary embedding to stretch"
                                   : "the model's rotary frequencies change with the length",
                      .fix = "turn it off"});
  }
  if (const double least = 2 * std::numbers::pi * yarn_beta; static_cast<double>(start) < least) {
    console::warn(
        fmt::format("train.window.yarn slows even the fastest rotary pair while the window "
                    "is below {:.0f}; raise train.window.start or lower yarn_beta",
                    least));
  }
}

int64_t WindowSchedule::size(int64_t step) const {
  const double gained =
      std::floor(rate * static_cast<double>(std::max<int64_t>(step - 1, 0)) + 1e-9);
  return start + static_cast<int64_t>(std::min(gained, static_cast<double>(end.value() - start)));
}

Window WindowSchedule::window(int64_t step) const {
  return shape == WindowShape::kBlock ? Window{.block = size(step)}
                                      : Window{.keys = size(step) + 1};
}

Rope WindowSchedule::stretched(Rope rope, int64_t step) const {
  if (!yarn) return rope;
  std::vector<double> frequencies(rope.frequencies.begin(), rope.frequencies.end());
  for (int64_t last = 1; last < step && size(last) < end; ++last) {
    const auto before = static_cast<double>(size(last));
    const auto after = static_cast<double>(size(last + 1));
    if (after == before) continue;
    for (double& frequency : frequencies) {
      const double turns = before * frequency / (2 * std::numbers::pi);
      const double kept = (turns - yarn_alpha) / std::max(yarn_beta - yarn_alpha, 1e-6);
      frequency *= std::lerp(before / after, 1.0, std::clamp(kept, 0.0, 1.0));
    }
    // Both q and k have the amplitude.
    rope.amplitude *= std::sqrt(1 + 0.2 * std::log(after / before));
  }
  std::ranges::transform(frequencies, rope.frequencies.begin(),
                         [](double frequency) { return static_cast<float>(frequency); });
  return rope;
}

}  // namespace ingot::model
