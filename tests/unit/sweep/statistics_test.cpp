#include "sweep/statistics.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <vector>

#include "support/scratch.h"
#include "sweep/curves.h"

namespace ingot::sweep {
namespace {

// Student's data on two sleeping drugs, which R calls `sleep`. The expected values are its
// t.test's.
const std::vector<double> kFirstDrug{0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0};
const std::vector<double> kSecondDrug{1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4};

TEST(Statistics, StudentsTHasTheValuesOfTheTablesAndOfItsClosedForms) {
  for (const auto& [freedom, bound] : {std::pair{1.0, 12.706205},
                                       {2, 4.302653},
                                       {4, 2.776445},
                                       {10, 2.228139},
                                       {30, 2.042272},
                                       {1000, 1.962339}}) {
    EXPECT_NEAR(t_bound(0.05, freedom), bound, 1e-6) << freedom;
  }
  for (const double t : {0.0, 0.01, 0.7, 3.0, 250.0}) {
    EXPECT_NEAR(t_tails(t, 1), 1 - 2 * std::atan(t) / std::numbers::pi, 1e-12);
    EXPECT_NEAR(t_tails(-t, 2), 1 - t / std::sqrt(2 + t * t), 1e-12);
  }
}

TEST(Statistics, BothIntervalsMatchR) {
  const Interval paired = paired_interval(kFirstDrug, kSecondDrug).value();
  EXPECT_NEAR(paired.low, -2.4598858, 1e-7);
  EXPECT_NEAR(paired.high, -0.7001142, 1e-7);
  EXPECT_NEAR(paired.p_value, 0.002833, 1e-6);
  const Interval welch = welch_interval(kFirstDrug, kSecondDrug).value();
  EXPECT_NEAR(welch.low, -3.3654832, 1e-7);
  EXPECT_NEAR(welch.high, 0.2054832, 1e-7);
  EXPECT_NEAR(welch.p_value, 0.07939, 1e-5);
}

TEST(Statistics, ThereIsNoIntervalWithoutAnyNoiseToMeasure) {
  const std::vector<double> one{2.5};
  const std::vector<double> equal{0.1, 0.1, 0.1};
  const std::vector<double> other{0.7, 0.7, 0.7};
  EXPECT_TRUE(std::isnan(mean_of({})) && std::isnan(deviation_of(one)));
  EXPECT_EQ(deviation_of(equal), 0);
  EXPECT_FALSE(paired_interval(one, one) || welch_interval(kFirstDrug, one));
  EXPECT_FALSE(paired_interval(equal, other) || welch_interval(equal, other));
  const Interval same = paired_interval(kFirstDrug, kFirstDrug).value();
  EXPECT_TRUE(same.low == 0 && same.high == 0 && same.p_value == 1);
}

TEST(Curves, ATargetIsReachedBetweenTwoPointsOfTheMeanCurveOrNever) {
  const Curve one{{1, 100, 1, 5}, {2, 200, 2, 3}, {3, 300, 3, 9}, {4, 400, 4, 1}};
  const Curve other{{1, 100, 3, 3}, {2, 200, 6, 1}, {6, 600, 18, 2}};
  const Curve mean = mean_curve({&one, &other});
  ASSERT_EQ(mean.size(), 3U);
  EXPECT_EQ(first_reaching(mean, 3.5).value().tokens, 125);
  EXPECT_EQ(first_reaching(mean, 3.5).value().seconds, 2.5);
  EXPECT_EQ(first_reaching(mean, 7).value().tokens, 100);
  EXPECT_EQ(first_reaching(mean, 1.5).value().tokens, 500);
  EXPECT_FALSE(first_reaching(mean, 1.4));
}

TEST(Curves, TheTrainingLossIsTheMeanOfATenthAndAnUnfinishedRunHasNoFinalValue) {
  const test::Scratch run;
  std::string lines;
  for (int step = 1; step <= 30; ++step) {
    const auto text = std::to_string(step);
    lines.append("{\"step\":").append(text).append(",\"loss\":").append(text).append("}\n");
  }
  run.write("metrics.jsonl", lines);
  EXPECT_EQ(Curves(run.path(), 30).of(kTrainingLoss).size(), 10U);
  EXPECT_DOUBLE_EQ(Curves(run.path(), 30).final_value(kTrainingLoss), 29);
  EXPECT_TRUE(std::isnan(Curves(run.path(), 30).final_value(kValidLoss)));
  EXPECT_TRUE(std::isnan(Curves(run.path(), 31).final_value(kTrainingLoss)));
}

}  // namespace
}  // namespace ingot::sweep
