#pragma once

#include <optional>
#include <string>
#include <vector>

#include "optim/hyper.h"
#include "params/spec.h"

namespace ingot::optim {

struct Group {
  std::optional<std::string> match;
  std::optional<params::Role> role;
  config::Value overrides = config::Value::map();  // keys of Hyper, as written
};

/// AdamW's own keys in a run of another optimizer. `auto` is what a group would inherit.
struct Companion {
  config::Auto<double> lr;
  config::Auto<std::array<double, 2>> betas;
  config::Auto<double> eps;
  config::Auto<double> weight_decay;
  config::Auto<bool> nesterov;

  void describe(config::Keys& key);
};

/// Where a tensor's keys come from.
struct Membership {
  std::optional<size_t> group;
  std::string algorithm;

  auto operator<=>(const Membership&) const = default;
};

struct OptimConfig {
  Hyper base;
  Companion adamw;
  bool schedule_free = false;
  double schedule_free_power = 2;
  bool offload = false;
  std::vector<Group> groups;

  void describe(config::Keys& key);

  bool matches(size_t group, const params::ParameterSpec& spec) const;
  /// The first group that matches `spec` and whose optimizer takes it; else `optim` itself, or
  /// AdamW.
  Membership membership_of(const params::ParameterSpec& spec) const;
  /// With every `auto` but the types settled. `base.lr` must be set.
  Hyper hyper_of(const Membership& membership, bool is_vector) const;
};

/// Whether the regular expression of the config key `key` is found in a name of the tensor.
bool answers_to(const params::ParameterSpec& spec, const std::string& pattern,
                const std::string& key);

/// Whether a group of another optimizer takes this key from `optim`.
bool is_inherited(const std::string& key);

}  // namespace ingot::optim

template <>
struct ingot::config::Codec<ingot::optim::Group> {
  static std::string type() { return "a map of match or role, and optim keys"; }
  static optim::Group read(const Value& value, const std::string& key);
  static Value write(const optim::Group& group);
};
