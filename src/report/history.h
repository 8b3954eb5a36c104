#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "config/value.h"
#include "report/logger.h"
#include "report/metrics_reader.h"
#include "report/series.h"

namespace ingot::report {

/// What a run has logged so far, as a bounded series for each numeric metric. Lines that lack
/// `seconds` or `flops` get them from the speed, and from the model's shape.
class History {
 public:
  /// Reads the config, if there is one.
  explicit History(const RunFiles& run);

  /// Takes the new lines, and says whether there were any.
  bool update();

  const RunFiles& run() const { return run_; }
  const config::Value& config() const { return config_; }
  const std::map<std::string, Series, std::less<>>& series() const { return series_; }

 private:
  void add(std::string_view name, Series::Point point);
  /// Extends a cumulative series by the line's own count, or else by the `estimate` of its growth.
  void add_total(std::string_view name, const MetricsLine& line, std::optional<double> estimate);

  RunFiles run_;
  config::Value config_;
  std::optional<double> flops_per_token_;
  MetricsReader reader_;
  std::map<std::string, Series, std::less<>> series_;
  double tokens_ = 0;
  std::map<std::string_view, double> offsets_;
};

/// A run's config.yaml; an empty map if it has none. A broken one is an InputError.
config::Value read_config(const RunFiles& run);

}  // namespace ingot::report
