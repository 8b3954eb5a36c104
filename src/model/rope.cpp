#include "model/rope.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/error.h"

namespace ingot::model {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

template <class T>
T needed(const std::optional<T>& field, std::string_view name) {
  if (field) return *field;
  throw InputError({.key = "model.rope_scaling",
                    .cause = fmt::format("this rope_type needs the field {}", name),
                    .fix = fmt::format("set model.rope_scaling.{}", name)});
}

/// Moves `frequency` towards frequency / factor by `share`, which is clamped to 0 … 1.
void slow_down(float& frequency, double factor, double share) {
  frequency =
      static_cast<float>(std::lerp(frequency, frequency / factor, std::clamp(share, 0.0, 1.0)));
}

void apply_llama3(const RopeScaling& scaling, double factor, double original, Rope& rope) {
  const double low = needed(scaling.low_freq_factor, "low_freq_factor");
  const double high = needed(scaling.high_freq_factor, "high_freq_factor");
  for (float& frequency : rope.frequencies) {
    slow_down(frequency, factor, 1 - (original * frequency / kTurn - low) / (high - low));
  }
}

void apply_yarn(const RopeScaling& scaling, double factor, double original, double theta,
                Rope& rope) {
  const auto pairs = static_cast<double>(rope.frequencies.size());
  const auto pair_that_turns = [&](double turns) {
    return pairs * std::log(original / (kTurn * turns)) / std::log(theta);
  };
  double low = pair_that_turns(scaling.beta_fast.value_or(32));
  double high = pair_that_turns(scaling.beta_slow.value_or(1));
  if (scaling.truncate.value_or(true)) {
    low = std::floor(low);
    high = std::ceil(high);
  }
  low = std::max(low, 0.0);
  high = std::min(high, 2 * pairs - 1);
  if (high == low) high += 0.001;
  for (size_t pair = 0; pair < rope.frequencies.size(); ++pair) {
    slow_down(rope.frequencies[pair], factor, (static_cast<double>(pair) - low) / (high - low));
  }
  const auto gain = [&](double weight) { return yarn_gain(factor, weight); };
  const double mscale = scaling.mscale.value_or(0);
  const double all_dim = scaling.mscale_all_dim.value_or(0);
  rope.amplitude = scaling.attention_factor.value_or(
      mscale != 0 && all_dim != 0 ? gain(mscale) / gain(all_dim) : gain(1));
}

std::vector<float> plain_frequencies(int64_t head_dim, double theta) {
  // In fp32, as transformers has it: a distant position magnifies the last bit of a frequency.
  std::vector<float> frequencies;
  for (int64_t channel = 0; channel < head_dim; channel += 2) {
    const float exponent = static_cast<float>(channel) / static_cast<float>(head_dim);
    frequencies.push_back(1 / std::pow(static_cast<float>(theta), exponent));
  }
  return frequencies;
}

/// Beyond the context, the base grows with the sequence.
void apply_dynamic(double factor, int64_t context, double theta, Rope& rope) {
  rope.frequencies_for = [=, head_dim = 2 * std::ssize(rope.frequencies)](int64_t length) {
    const double excess =
        static_cast<double>(std::max(length, context)) / static_cast<double>(context) - 1;
    const double power = static_cast<double>(head_dim) / static_cast<double>(head_dim - 2);
    return plain_frequencies(head_dim, theta * std::pow(1 + factor * excess, power));
  };
}

std::vector<float> divided(std::vector<float> frequencies,
                           const std::optional<std::vector<double>>& field, std::string_view name) {
  const auto factors = needed(field, name);
  if (factors.size() != frequencies.size()) {
    throw InputError(
        {.key = fmt::format("model.rope_scaling.{}", name),
         .cause = fmt::format("it has {} numbers", factors.size()),
         .fix = fmt::format("give {}, one for each pair of a head", frequencies.size())});
  }
  for (size_t pair = 0; pair < factors.size(); ++pair)
    slow_down(frequencies[pair], factors[pair], 1);
  return frequencies;
}

void apply_longrope(const RopeScaling& scaling, double original, int64_t context, Rope& rope) {
  const auto far = divided(rope.frequencies, scaling.long_factor, "long_factor");
  rope.frequencies = divided(rope.frequencies, scaling.short_factor, "short_factor");
  if (far != rope.frequencies) {
    rope.frequencies_for = [=, near = rope.frequencies](int64_t length) {
      return static_cast<double>(length) > original ? far : near;
    };
  }
  const double factor = scaling.factor.value_or(static_cast<double>(context) / original);
  rope.amplitude = scaling.attention_factor.value_or(
      factor <= 1 ? 1 : std::sqrt(1 + std::log(factor) / std::log(std::max(original, 2.0))));
}

}  // namespace

void RopeScaling::describe(config::Keys& key) {
  const std::vector<std::string> types{"default", "linear",  "llama3",
                                       "yarn",    "dynamic", "longrope"};
  key("rope_type", rope_type, "How the frequencies are stretched.").one_of(types);
  key("type", type, "The older spelling of rope_type.").one_of(types);
  key("rope_theta", rope_theta, "Replaces model.rope_theta.").above(1);
  key("factor", factor, "How many times longer the context becomes.").at_least(1);
  key("original_max_position_embeddings", original_max_position_embeddings,
      "The context before stretching; null is max_position_embeddings.")
      .at_least(1);
  key("low_freq_factor", low_freq_factor, "llama3: pairs with fewer turns are slowed in full.");
  key("high_freq_factor", high_freq_factor, "llama3: pairs with more turns are left alone.");
  key("beta_fast", beta_fast, "yarn: pairs with more turns are left alone; null is 32.").above(0);
  key("beta_slow", beta_slow, "yarn: pairs with fewer are slowed in full; null is 1.").above(0);
  key("attention_factor", attention_factor, "yarn and longrope: multiplies cos and sin.").above(0);
  key("mscale", mscale, "yarn: with mscale_all_dim, gives the default attention_factor.");
  key("mscale_all_dim", mscale_all_dim,
      "yarn: see mscale. In latent attention it also scales the scores.");
  key("truncate", truncate, "yarn: whether the ramp ends on whole pairs; null is true.");
  key("short_factor", short_factor, "longrope: divides each frequency.").above(0);
  key("long_factor", long_factor, "longrope: the same, in sequences beyond the original context.")
      .above(0);
}

void unify_scaling(double& theta, std::optional<RopeScaling>& scaling) {
  if (!scaling) return;
  theta = std::exchange(scaling->rope_theta, std::nullopt).value_or(theta);
  if (!scaling->rope_type) scaling->rope_type = scaling->type;
  scaling->type.reset();
  if (!scaling->rope_type && scaling->factor) {
    throw InputError({.key = "model.rope_scaling",
                      .cause = "it has a factor but no rope_type",
                      .fix = "add a rope_type: linear, llama3, yarn, dynamic or longrope"});
  }
  if (scaling->rope_type.value_or("default") == "default") scaling.reset();
}

double yarn_gain(double factor, double weight) { return 1 + 0.1 * weight * std::log(factor); }

Rope make_rope(int64_t channels, double theta, const std::optional<RopeScaling>& scaling,
               int64_t context) {
  Rope rope{plain_frequencies(channels, theta)};
  if (!scaling) return rope;
  const auto original =
      static_cast<double>(scaling->original_max_position_embeddings.value_or(context));
  if (scaling->rope_type == "longrope") {
    apply_longrope(*scaling, original, context, rope);
    return rope;
  }
  const double factor = needed(scaling->factor, "factor");
  if (scaling->rope_type == "llama3") {
    apply_llama3(*scaling, factor, original, rope);
  } else if (scaling->rope_type == "yarn") {
    apply_yarn(*scaling, factor, original, theta, rope);
  } else if (scaling->rope_type == "dynamic") {
    apply_dynamic(factor, context, theta, rope);
  } else {
    for (float& frequency : rope.frequencies) slow_down(frequency, factor, 1);
  }
  return rope;
}

RopeScaling scaling_for(const Rope& rope, double theta, int64_t context) {
  const auto plain = plain_frequencies(2 * std::ssize(rope.frequencies), theta);
  std::vector<double> factors;
  factors.reserve(plain.size());
  for (size_t pair = 0; pair < plain.size(); ++pair) {
    factors.push_back(static_cast<double>(plain[pair]) / rope.frequencies[pair]);
  }
  return {.rope_type = "longrope",
          .factor = 1,
          .original_max_position_embeddings = context,
          .attention_factor = rope.amplitude,
          .short_factor = factors,
          .long_factor = factors};
}

}  // namespace ingot::model
