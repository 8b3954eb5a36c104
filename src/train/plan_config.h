#pragma once

#include <optional>

#include "config/keys.h"

namespace ingot::train {

/// Keys of `model`, as they were written.
struct AssumedModel {
  config::Value keys = config::Value::map();

  /// The Origin::order of the last of them.
  int64_t order() const;
  /// The settings of a run, with these for the keys of `model` that it leaves out.
  config::Value beneath(config::Value given) const;
};

/// What `ingot plan` may take on trust, so that it can size a run whose inputs are elsewhere.
struct PlanConfig {
  bool open_inputs = true;
  std::optional<AssumedModel> source;

  void describe(config::Keys& key);
};

}  // namespace ingot::train

template <>
struct ingot::config::Codec<ingot::train::AssumedModel> {
  static std::string type() { return "a map of model keys"; }
  static train::AssumedModel read(const Value& value, const std::string& key);
  static Value write(const train::AssumedModel& model) { return model.keys; }
};
