#include "sweep/statistics.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace ingot::sweep {
namespace {

/// The regularised incomplete beta function, by its continued fraction (DLMF 8.17.22).
double incomplete_beta(double x, double a, double b) {
  constexpr int kTerms = 400;
  if (x <= 0) return 0;
  // The fraction converges quickly only below this point.
  if (x > (a + 1) / (a + b + 2)) return 1 - incomplete_beta(1 - x, b, a);
  double fraction = 1;
  for (int term = kTerms; term > 0; --term) {
    const double m = std::floor(term / 2.0);
    const double top = term % 2 == 0 ? m * (b - m) : -(a + m) * (a + b + m);
    fraction = 1 + top * x / ((a + term - 1) * (a + term)) / fraction;
  }
  const double log_beta = std::lgamma(a) + std::lgamma(b) - std::lgamma(a + b);
  return std::exp(a * std::log(x) + b * std::log1p(-x) - log_beta) / (a * fraction);
}

double variance_of_mean(std::span<const double> values) {
  return std::pow(deviation_of(values), 2) / static_cast<double>(values.size());
}

bool shows_noise(std::span<const double> values, std::span<const double> baseline) {
  return deviation_of(values) + deviation_of(baseline) > 0;
}

Interval t_interval(double difference, double variance, double freedom) {
  const double error = std::sqrt(variance);
  const double reach = t_bound(1 - kConfidence, freedom) * error;
  return {difference - reach, difference + reach,
          difference == 0 ? 1 : t_tails(difference / error, freedom)};
}

}  // namespace

double mean_of(std::span<const double> values) {
  if (values.empty()) return kNoFigure;
  // Measured from the first, so that equal values have exactly that mean, and no spread.
  double sum = 0;
  for (const double value : values) sum += value - values.front();
  return values.front() + sum / static_cast<double>(values.size());
}

double deviation_of(std::span<const double> values) {
  if (values.size() < 2) return kNoFigure;
  const double mean = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return std::sqrt(squares / static_cast<double>(values.size() - 1));
}

double t_tails(double t, double freedom) {
  return incomplete_beta(freedom / (freedom + t * t), freedom / 2, 0.5);
}

double t_bound(double tails, double freedom) {
  constexpr int kHalvings = 60;
  double low = 0;
  double high = 1;
  while (t_tails(high, freedom) > tails) high *= 2;
  for (int halving = 0; halving < kHalvings; ++halving) {
    const double middle = (low + high) / 2;
    (t_tails(middle, freedom) > tails ? low : high) = middle;
  }
  return high;
}

std::optional<Interval> paired_interval(std::span<const double> values,
                                        std::span<const double> baseline) {
  if (!shows_noise(values, baseline)) return std::nullopt;
  std::vector<double> differences(values.size());
  std::ranges::transform(values, baseline, differences.begin(), std::minus());
  return t_interval(mean_of(differences), variance_of_mean(differences),
                    static_cast<double>(values.size() - 1));
}

std::optional<Interval> welch_interval(std::span<const double> values,
                                       std::span<const double> baseline) {
  if (!shows_noise(values, baseline)) return std::nullopt;
  const double variance = variance_of_mean(values) + variance_of_mean(baseline);
  const auto weight = [&](std::span<const double> sample) {
    return std::pow(variance_of_mean(sample) / variance, 2) /
           static_cast<double>(sample.size() - 1);
  };
  return t_interval(mean_of(values) - mean_of(baseline), variance,
                    1 / (weight(values) + weight(baseline)));
}

}  // namespace ingot::sweep
