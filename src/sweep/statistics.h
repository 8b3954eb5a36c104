#pragma once

#include <limits>
#include <optional>
#include <span>

namespace ingot::sweep {

/// A figure that does not exist. JSON has it as null.
inline constexpr double kNoFigure = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kConfidence = 0.95;

/// kNoFigure without a value.
double mean_of(std::span<const double> values);
/// The sample standard deviation; kNoFigure with fewer than two values.
double deviation_of(std::span<const double> values);

/// The chance that Student's t with `freedom` degrees is further from 0 than `t`.
double t_tails(double t, double freedom);
/// The t at which that chance is `tails`.
double t_bound(double tails, double freedom);

/// Of a difference of means, at kConfidence.
struct Interval {
  double low;
  double high;
  double p_value;  // two-sided, of no difference
};

/// For `values` minus `baseline`, whose items belong together in order. Both tests give nothing if
/// a sample has fewer than two values, or if neither has any spread.
std::optional<Interval> paired_interval(std::span<const double> values,
                                        std::span<const double> baseline);
/// The same for unrelated samples, whose spreads may differ.
std::optional<Interval> welch_interval(std::span<const double> values,
                                       std::span<const double> baseline);

}  // namespace ingot::sweep
