#include "model/recurrence.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

namespace ingot::test {
namespace {

using model::DepthRamp;
using Row = std::array<int64_t, 9>;

model::RecurrenceConfig published() {
  model::RecurrenceConfig keys{.backprop = 8};
  keys.mean = 32;
  return keys;
}

Row over_the_run(const model::RecurrenceConfig& keys, int64_t model::DepthTargets::* part) {
  Row row{1, 25, 100, 250, 375, 500, 700, 750, 751};
  for (int64_t& step : row) step = keys.targets(step, 1000).*part;
  return row;
}

TEST(Curriculum, TheMeanGrowsAsInTheOriginal) {
  auto keys = published();
  keys.warmup = {0.75};
  for (const auto& [shape, want] :
       {std::pair{DepthRamp::kLinear, Row{1, 2, 5, 11, 16, 22, 30, 32, 32}},
        {DepthRamp::kOneMinusSqrt, {1, 1, 3, 6, 10, 14, 24, 31, 32}},
        {DepthRamp::kCosine, {1, 1, 2, 8, 16, 24, 32, 32, 32}}}) {
    keys.warmup_shape = shape;
    EXPECT_EQ(over_the_run(keys, &model::DepthTargets::mean), want);
  }
  EXPECT_EQ(keys.targets(1, 1000).backprop, 1);
}

TEST(Curriculum, TheBackpropDepthGrowsAsInTheOriginalAndStays) {
  auto keys = published();
  keys.backprop_warmup = {0.75};
  EXPECT_EQ(over_the_run(keys, &model::DepthTargets::backprop), (Row{2, 2, 2, 4, 5, 6, 8, 8, 8}));
  keys.backprop_start = 4;
  EXPECT_EQ(over_the_run(keys, &model::DepthTargets::backprop), (Row{4, 4, 4, 5, 6, 7, 8, 8, 8}));
  EXPECT_EQ(keys.targets(1000, 1000).backprop, 8);
}

TEST(DepthSampler, HasTheMomentsOfTheOriginal) {
  struct Moments {
    model::DepthTargets targets;
    double deviation;
    double graded;
    double all_graded;
  };
  constexpr int64_t kDraws = 40'000;
  for (const auto& [targets, deviation, graded, all_graded] : {Moments{{1, 1}, 1.13, 1, 0.413},
                                                               {{4, 4}, 2.91, 3.41, 0.513},
                                                               {{32, 8}, 17.84, 7.98, 0.014}}) {
    const auto mean = static_cast<double>(targets.mean + 1);
    std::array<double, 4> sums{};
    for (int64_t draw = 0; draw < kDraws; ++draw) {
      const model::Depth depth = published().draw(targets, /*seed=*/0, draw / 2, draw % 2);
      const auto iterations = static_cast<double>(depth.iterations);
      sums = {sums[0] + iterations, sums[1] + std::pow(iterations - mean, 2),
              sums[2] + static_cast<double>(depth.graded),
              sums[3] + (depth.constant() == 0 ? 1 : 0)};
    }
    EXPECT_NEAR(sums[0] / kDraws, mean, 0.01 * mean);
    EXPECT_NEAR(std::sqrt(sums[1] / kDraws), deviation, 0.03 * deviation);
    EXPECT_NEAR(sums[2] / kDraws, graded, 0.02);
    EXPECT_NEAR(sums[3] / kDraws, all_graded, 0.01);
    EXPECT_NEAR(published().expected(targets).graded, graded, 0.02);
  }
}

}  // namespace
}  // namespace ingot::test
