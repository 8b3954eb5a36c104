#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sweep/ledger.h"

namespace ingot::sweep {

/// The figure by which a sweep's runs are compared. It is the validation loss; or bits per byte, if
/// they cut one text into different tokens; or the training loss, if none validates.
class Yardstick {
 public:
  /// An InputError if the values of a tuned key cannot be compared.
  Yardstick(const Grid& grid, const std::vector<Run>& runs);

  std::string_view metric() const { return metric_; }
  /// Whether the setting is scored on the same data as the baseline.
  bool compares(size_t setting) const { return compares_[setting]; }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  std::string_view metric_;
  std::vector<bool> compares_;
  std::vector<std::string> warnings_;
};

}  // namespace ingot::sweep
