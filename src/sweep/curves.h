#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "sweep/statistics.h"

namespace ingot::sweep {

inline constexpr std::string_view kValidLoss = "valid_loss";
inline constexpr std::string_view kBitsPerByte = "valid_bits_per_byte";
/// The training loss, as the mean over each tenth of the run.
inline constexpr std::string_view kTrainingLoss = "loss";

struct Point {
  int64_t step = 0;
  double tokens = kNoFigure;
  double seconds = kNoFigure;
  double value = kNoFigure;
};

using Curve = std::vector<Point>;

/// What a run of `steps` steps has logged so far.
class Curves {
 public:
  Curves(const fs::path& run, int64_t steps);

  const Curve& of(std::string_view metric) const { return curves_.at(metric); }
  /// At the run's last step; kNoFigure if it has not come so far.
  double final_value(std::string_view metric) const;
  /// The last line.
  const Point& reached() const { return reached_; }
  double loss_at_step_one() const { return loss_at_step_one_; }

 private:
  int64_t steps_;
  std::map<std::string_view, Curve> curves_{
      {kValidLoss, {}}, {kBitsPerByte, {}}, {kTrainingLoss, {}}};
  Point reached_;
  double loss_at_step_one_ = kNoFigure;
};

/// The mean at each step that all curves have, and then of their last points.
Curve mean_curve(const std::vector<const Curve*>& curves);

/// Where a curve first comes down to `target`, on the straight line between two of its points.
std::optional<Point> first_reaching(const Curve& curve, double target);

}  // namespace ingot::sweep
