#include "sweep/curves.h"

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "report/logger.h"
#include "report/metrics_reader.h"

namespace ingot::sweep {
namespace {

Point mean_point(const std::vector<Point>& points) {
  const auto mean = [&](double Point::* field) {
    std::vector<double> values;
    values.reserve(points.size());
    for (const Point& point : points) values.push_back(point.*field);
    return mean_of(values);
  };
  return {points.front().step, mean(&Point::tokens), mean(&Point::seconds), mean(&Point::value)};
}

}  // namespace

Curves::Curves(const fs::path& run, int64_t steps) : steps_(steps) {
  constexpr int64_t kParts = 10;
  report::MetricsReader reader(report::RunFiles{run}.metrics());
  Curve& training = curves_[kTrainingLoss];
  const auto part_of = [&](int64_t step) { return ceil_div(step * kParts, steps); };
  double count = 0;
  while (const report::MetricsLine* line = reader.next()) {
    const auto at = [&](std::string_view field) {
      return Point{line->step, line->number("tokens").value_or(kNoFigure),
                   line->number("seconds").value_or(kNoFigure),
                   line->number(field).value_or(kNoFigure)};
    };
    reached_ = at(kTrainingLoss);
    for (const auto metric : {kValidLoss, kBitsPerByte}) {
      if (line->number(metric)) curves_[metric].push_back(at(metric));
    }
    if (line->step == 0) continue;
    if (line->step == 1) loss_at_step_one_ = reached_.value;
    if (training.empty() || part_of(training.back().step) != part_of(line->step)) {
      training.push_back(reached_);
      count = 1;
    } else {
      const double mean = std::lerp(training.back().value, reached_.value, 1 / ++count);
      training.back() = {reached_.step, reached_.tokens, reached_.seconds, mean};
    }
  }
}

double Curves::final_value(std::string_view metric) const {
  const Curve& curve = of(metric);
  return curve.empty() || curve.back().step != steps_ ? kNoFigure : curve.back().value;
}

Curve mean_curve(const std::vector<const Curve*>& curves) {
  std::map<int64_t, std::vector<Point>> by_step;
  std::vector<Point> ends;
  for (const Curve* curve : curves) {
    if (curve->empty()) return {};
    for (const Point& point : std::span(*curve).first(curve->size() - 1))
      by_step[point.step].push_back(point);
    ends.push_back(curve->back());
  }
  Curve mean;
  for (const auto& [step, points] : by_step) {
    if (points.size() == curves.size()) mean.push_back(mean_point(points));
  }
  if (!ends.empty()) mean.push_back(mean_point(ends));
  return mean;
}

std::optional<Point> first_reaching(const Curve& curve, double target) {
  const auto below =
      std::ranges::find_if(curve, [&](const Point& at) { return at.value <= target; });
  if (below == curve.end()) return std::nullopt;
  if (below == curve.begin()) return *below;
  const Point& above = *std::prev(below);
  const double share = (above.value - target) / (above.value - below->value);
  return Point{below->step, std::lerp(above.tokens, below->tokens, share),
               std::lerp(above.seconds, below->seconds, share), target};
}

}  // namespace ingot::sweep
