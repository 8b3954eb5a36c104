#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "config/keys.h"

namespace ingot::model {

/// A config.json's `rope_scaling` or `rope_parameters`.
struct RopeScaling {
  std::optional<std::string> rope_type;
  std::optional<std::string> type;
  std::optional<double> rope_theta;
  std::optional<double> factor;
  std::optional<int64_t> original_max_position_embeddings;
  std::optional<double> low_freq_factor;
  std::optional<double> high_freq_factor;
  std::optional<double> beta_fast;
  std::optional<double> beta_slow;
  std::optional<double> attention_factor;
  std::optional<double> mscale;
  std::optional<double> mscale_all_dim;
  std::optional<bool> truncate;
  std::optional<std::vector<double>> short_factor;
  std::optional<std::vector<double>> long_factor;

  void describe(config::Keys& key);
};

struct Rope {
  std::vector<float> frequencies;  // radians per position, for each pair of a head that turns
  double amplitude = 1;            // of cos and sin
  bool interleaved = false;        // pairs are neighbours
  /// Those of a sequence of this length, where they depend on it.
  std::function<std::vector<float>(int64_t)> frequencies_for;

  bool depends_on_length() const { return frequencies_for != nullptr; }
};

/// Leaves the settings in `theta` and in a `scaling` with a rope_type, or in none.
void unify_scaling(double& theta, std::optional<RopeScaling>& scaling);

/// YaRN's 1 + 0.1 weight ln(factor).
double yarn_gain(double factor, double weight);

/// Of the `channels` of a head that turn. A scaling that lacks a field of its type is an
/// InputError.
Rope make_rope(int64_t channels, double theta, const std::optional<RopeScaling>& scaling,
               int64_t context);

/// The scaling under which `make_rope` gives `rope`, which must not depend on the length.
RopeScaling scaling_for(const Rope& rope, double theta, int64_t context);

}  // namespace ingot::model
