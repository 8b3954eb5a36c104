#include "optim/schedule.h"

#include "optim/trained.h"

namespace ingot::test {
namespace {

/// At the given steps of a run of `length`.
std::vector<double> factors(const std::string& keys, int64_t length,
                            const std::vector<int64_t>& steps) {
  auto schedule = parsed<optim::ScheduleConfig>(keys);
  schedule.settle(length);
  std::vector<double> values;
  values.reserve(steps.size());
  for (const int64_t step : steps) values.push_back(schedule.factor(step, length));
  return values;
}

auto near(const std::vector<double>& values, double error = 1e-15) {
  return testing::Pointwise(testing::DoubleNear(error), values);
}

TEST(Schedule, CosineAndLinearRiseThenEndExactlyAtTheirFloor) {
  EXPECT_THAT(factors("warmup=0.2; min_ratio=0.1", 10, {1, 2, 6, 10}), near({0.5, 1, 0.55, 0.1}));
  EXPECT_THAT(factors("warmup=2; cosine_steps=4", 10, {4, 6, 10}), near({0.55, 0.1, 0.1}));
  EXPECT_THAT(factors("name=linear; warmup=2; min_ratio=0", 10, {2, 4, 10}), near({1, 0.75, 0}));
}

TEST(Schedule, OnlyConstantHasNoWarmUpByDefault) {
  EXPECT_THAT(factors("name=constant", 1000, {1}), near({1}));
  EXPECT_THAT(factors("name=constant; warmup=4", 1000, {1}), near({0.25}));
  EXPECT_THAT(factors("", 1000, {1}), near({0.05}));
}

TEST(Schedule, WsdHoldsThenFallsInEachShape) {
  EXPECT_THAT(factors("name=wsd; decay=600; decay_shape=cosine; min_ratio=0.001", 1000,
                      {400, 550, 700, 999, 1000}),
              near({1, 0.8537, 0.5005, 0.001007, 0.001}, 1e-5));
  EXPECT_THAT(factors("name=wsd; min_ratio=0", 1000, {900, 925, 1000}), near({1, 0.75, 0}));
  EXPECT_THAT(factors("name=wsd; min_ratio=0; decay_shape=1-sqrt", 1000, {925}), near({0.5}));
}

TEST(Schedule, InfiniteCoolsToItsPlateauAndAnneals) {
  EXPECT_THAT(factors("name=infinite; warmup=10; cooldown=20; anneal=0.2; plateau_ratio=0.4", 100,
                      {10, 20, 30, 80, 90, 100}),
              near({1, 0.7, 0.4, 0.4, 0.2, 0.1}));
}

TEST(Schedule, PhasesThatDoNotFitAreRefused) {
  EXPECT_THAT([] { factors("name=wsd; warmup=5; decay=6", 10, {}); },
              refuses("schedule.decay", "fit in 10"));
  EXPECT_THAT([] { factors("name=infinite; anneal=0.5", 100, {}); }, refuses("schedule.cooldown"));
  EXPECT_THAT([] { factors("name=infinite; min_ratio=0", 100, {}); },
              refuses("schedule.min_ratio"));
}

}  // namespace
}  // namespace ingot::test
