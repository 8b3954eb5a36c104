#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "config/keys.h"
#include "params/spec.h"

namespace ingot::optim {

enum class Rounding { kStochastic, kNearest, kKahan };
enum class StateType { kFp32, kBf16 };

inline std::vector<std::string> spellings(Rounding /*tag*/) {
  return {"stochastic", "nearest", "kahan"};
}
inline std::vector<std::string> spellings(StateType /*tag*/) { return {"fp32", "bf16"}; }

/// The keys that `optim` sets for all tensors, and a group for some.
struct Hyper {
  std::string name = "adamw";
  config::Auto<double> lr;
  std::array<double, 2> betas{0.9, 0.95};
  double eps = 1e-8;
  double weight_decay = 0.1;
  bool skip_nonfinite = false;
  config::Auto<StateType> state_dtype;
  Rounding rounding = Rounding::kStochastic;

  void describe(config::Keys& key);
};

struct Group {
  std::optional<std::string> match;
  std::optional<params::Role> role;
  config::Value overrides = config::Value::map();  // keys of Hyper, as written
};

struct OptimConfig {
  Hyper base;
  std::vector<Group> groups;

  void describe(config::Keys& key);

  /// The index of the first group that takes `spec`, if any does.
  std::optional<size_t> group_of(const params::ParameterSpec& spec) const;
  /// What applies to `spec`. `base.lr` must be set.
  Hyper hyper_of(const params::ParameterSpec& spec) const;
  /// Refuses a bad pattern, and warns of each group that takes no tensor.
  void check_groups(const std::vector<params::UnitSpec>& units) const;
};

}  // namespace ingot::optim

template <>
struct ingot::config::Codec<ingot::optim::Group> {
  static std::string type() { return "a map of match or role, and optim keys"; }
  static optim::Group read(const Value& value, const std::string& key);
  static Value write(const optim::Group& group);
};
