#include "model/recurrence.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "base/random.h"

namespace ingot::config {

model::Depths Codec<model::Depths>::read(const Value& value, const std::string& key) {
  if (value.kind != Value::Kind::kList) return {{Codec<int64_t>::read(value, key)}};
  if (value.items.empty()) throw WrongType{&value};
  return {Codec<std::vector<int64_t>>::read(value, key), true};
}

Value Codec<model::Depths>::write(const model::Depths& depths) {
  return depths.listed ? Codec<std::vector<int64_t>>::write(depths.values)
                       : Codec<int64_t>::write(depths.values.front());
}

}  // namespace ingot::config

namespace ingot::model {
namespace {

constexpr double kMostIterations = 1 << 16;

int64_t rounded_up(double x) { return static_cast<int64_t>(std::ceil(x - 1e-9)); }

double ramp(DepthRamp shape, double share) {
  if (shape == DepthRamp::kLinear) return share;
  if (shape == DepthRamp::kOneMinusSqrt) return 1 - std::sqrt(1 - share);
  return (1 - std::cos(std::numbers::pi * share)) / 2;
}

/// The arrivals of a process of rate 1 before `time`.
int64_t poisson(double time, const Random& random) {
  int64_t count = 0;
  while ((time += std::log1p(-random.uniform(count))) > 0) ++count;
  return count;
}

/// The mean of min(most, 1 + Poisson(rate)).
double mean_capped(double rate, int64_t most) {
  double mean = 1;
  double beyond = 1;
  for (int64_t count = 0; count + 1 < most; ++count) {
    const auto n = static_cast<double>(count);
    beyond -= std::exp(n * std::log(rate) - rate - std::lgamma(n + 1));
    mean += beyond;
  }
  return mean;
}

double poisson_rate(int64_t mean, double sigma, double normal) {
  return static_cast<double>(mean) * std::exp(sigma * normal - sigma * sigma / 2);
}

}  // namespace

void RecurrenceUse::describe(config::Keys& key) {
  key("mean", mean, "The iterations that training aims at; null is the model's, else 32.")
      .at_least(1)
      .at_most(kMostIterations);
  key("state_std", state_std, "Deviation of the first state; null is the model's.").at_least(0);
  key("eval", eval,
      "Iterations in validation, evaluation and generation; null is recurrence.mean. Of a list, "
      "each is scored, and the last is the headline.")
      .at_least(1)
      .at_most(kMostIterations)
      .incidental();
}

void RecurrenceConfig::describe(config::Keys& key) {
  RecurrenceUse::describe(key);
  key("backprop", backprop, "The most iterations that get a gradient; null is the model's, else 8.")
      .at_least(1)
      .at_most(kMostIterations);
  key("sampler", sampler, "How a step's iterations follow from the mean.");
  key("sigma", sigma, "Deviation of the logarithm of the Poisson rate.").at_least(0).at_most(3);
  key("draws", draws, "Depths drawn in each step. Row i uses draw i mod draws.").at_least(1);
  key("warmup", warmup, "How long the mean takes to grow from 1.");
  key("warmup_shape", warmup_shape, "How it grows.");
  key("backprop_warmup", backprop_warmup, "How long recurrence.backprop takes to be reached.");
  key("backprop_start", backprop_start, "Where that starts.").at_least(1);
  key("throttle", throttle, "Divide the loop's rate by the iterations that get a gradient.");
}

DepthTargets RecurrenceConfig::targets(int64_t step, int64_t steps) const {
  const auto share = [&](config::Length length, int64_t done) {
    return std::min(1.0, static_cast<double>(done) / static_cast<double>(length.steps(steps)));
  };
  DepthTargets now{mean.value(), backprop.value()};
  if (warmup.value > 0) {
    const double grown = ramp(warmup_shape, share(warmup, std::max<int64_t>(step - 1, 0)));
    now.mean = std::max<int64_t>(1, rounded_up(static_cast<double>(now.mean) * grown));
  }
  if (backprop_warmup.value > 0) {
    const auto start =
        static_cast<double>(std::clamp<int64_t>(backprop_start - 1, 1, now.backprop));
    now.backprop = rounded_up(
        std::lerp(start, static_cast<double>(now.backprop), share(backprop_warmup, step)));
  }
  now.backprop = std::min(now.backprop, now.mean);
  return now;
}

Depth RecurrenceConfig::draw(DepthTargets targets, uint64_t seed, int64_t step,
                             int64_t index) const {
  int64_t iterations = targets.mean;
  if (sampler == DepthSampler::kPoissonLognormal) {
    const Random random = Random(seed, "recurrence").fork(step).fork(index);
    iterations =
        1 + poisson(poisson_rate(targets.mean, sigma, random.normal(0)), random.fork("arrivals"));
  }
  return {iterations, std::min(iterations, targets.backprop)};
}

MeanDepth RecurrenceConfig::expected(DepthTargets targets) const {
  if (sampler == DepthSampler::kFixed) {
    return {static_cast<double>(targets.mean), static_cast<double>(targets.backprop)};
  }
  // The trapezoid rule, over six deviations on each side.
  double sum = 0;
  double weights = 0;
  for (int point = -24; point <= 24; ++point) {
    const double normal = point / 4.0;
    const double weight = std::exp(-normal * normal / 2);
    sum += weight * mean_capped(poisson_rate(targets.mean, sigma, normal), targets.backprop);
    weights += weight;
  }
  return {static_cast<double>(targets.mean + 1), sum / weights};
}

void refuse_recurrence_keys(const std::vector<std::string>& keys) {
  if (keys.empty()) return;
  throw InputError(
      {.key = "recurrence." + keys.front(),
       .cause = "the model is not recurrent",
       .fix = "remove the key, or use model.arch=recurrent or a model from `ingot retrofit`"});
}

}  // namespace ingot::model
