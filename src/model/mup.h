#pragma once

#include <optional>

#include "config/keys.h"
#include "model/shape.h"

namespace ingot::model {

/// The maximal-update parametrisation (Yang and others), under which a rate that was tuned on a
/// narrow model suits a wide one.
struct MupConfig {
  std::optional<int64_t> base_width;
  double input_alpha = 1;
  double output_alpha = 1;

  void describe(config::Keys& key);

  /// Sets the multipliers, if muP is on. `usual_scale` is that of the family's scores.
  void apply(Shape& shape, double usual_scale) const;
  void warn_of_idle_keys() const;
};

}  // namespace ingot::model
