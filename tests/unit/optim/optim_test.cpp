#include <fmt/format.h>

#include "config/settings.h"
#include "optim/optimizer.h"
#include "optim/schedule.h"
#include "support/scratch.h"
#include "support/tensors.h"

namespace ingot::test {
namespace {

template <class Config>
Config parsed(const std::vector<std::string>& arguments) {
  config::Settings settings;
  settings.add_arguments(arguments);
  Config config;
  config::Keys::of(config).read(settings.root());
  return config;
}

const params::UnitSpec kUnit{
    {.name = "embed",
     .shape = {4, 2},
     .role = params::Role::kEmbedding,
     .mean = 1,
     .tied_name = "lm_head"},
    {.name = "mlp.up", .shape = {3, 2}, .mean = 1},
    {.name = "mlp.down", .shape = {2, 3}, .mean = 1},
    {.name = "norm", .shape = {2}, .role = params::Role::kVector, .mean = 1},
};

/// Each tensor's weights after one step from 1 with the given gradient.
std::vector<float> after_one_step(const std::vector<std::string>& arguments, double gradient) {
  params::Store store({kUnit}, {at::kCPU, at::kFloat, /*training=*/true});
  store.initialize(0);
  store.hold_gradient(0);
  store.units()[0].grad.fill_(gradient);
  optim::Optimizer optimizer(parsed<optim::OptimConfig>(arguments), store,
                             ops::op_set(ops::Kernels::kAuto, at::kCPU), /*seed=*/0);
  optimizer.apply({.step = 1, .rate_factor = 0.5, .grad_scale = 1});
  std::vector<float> values;
  for (const auto& [name, weight] : store.named_weights())
    values.push_back(weight.mean().item<float>());
  return values;
}

auto are(const std::vector<float>& values) {
  return testing::Pointwise(testing::FloatNear(1e-6F), values);
}

TEST(Groups, DecaySparesVectorsUnlessAGroupWritesIt) {
  EXPECT_THAT(after_one_step({"lr=1", "weight_decay=0.2"}, 0), are({0.9, 0.9, 0.9, 1}));
  EXPECT_THAT(after_one_step({"lr=1", "weight_decay=0.2", "groups=[{match: norm, lr: 2}]"}, 0),
              are({0.9, 0.9, 0.9, 1}));
  EXPECT_THAT(
      after_one_step({"lr=1", "weight_decay=0.2", "groups=[{role: vector, weight_decay: 0.4}]"}, 0),
      are({0.9, 0.9, 0.9, 0.8}));
}

TEST(Groups, TheFirstMatchWinsAndTheScheduleScalesAll) {
  EXPECT_THAT(
      after_one_step(
          {"lr=0.2", "weight_decay=0", "groups=[{match: up$, lr: 0.4}, {match: mlp, lr: 0.6}]"}, 1),
      are({0.9, 0.8, 0.7, 0.9}));
}

TEST(Groups, ATiedMatrixAnswersToBothNamesAndRoles) {
  for (const char* group : {"match: lm_head", "match: embed", "role: head", "role: embedding"}) {
    EXPECT_THAT(after_one_step(
                    {"lr=0.2", "weight_decay=0", fmt::format("groups=[{{{}, lr: 0}}]", group)}, 1),
                are({1, 0.9, 0.9, 0.9}));
  }
}

TEST(Groups, MistakesAreRefused) {
  const auto check = [](const char* groups) {
    return [=] { parsed<optim::OptimConfig>({groups}).check_groups({kUnit}); };
  };
  EXPECT_THAT(check("groups=[{lr: 1}]"), refuses("groups.0", "which tensors"));
  EXPECT_THAT(check("groups=[{match: a, rl: 1}]"), refuses("groups.0.rl", "groups.0.lr?"));
  EXPECT_THAT(check("groups=[{match: a, lr: -1}]"), refuses("groups.0.lr", "at least 0"));
  EXPECT_THAT(check("groups=[{match: .}, {match: '*mlp'}]"),
              refuses("optim.groups.1.match", "regular expression"));
}

TEST(Schedule, CosineRisesThenEndsExactlyAtItsFloor) {
  const auto schedule = parsed<optim::ScheduleConfig>({"warmup=0.2", "min_ratio=0.1"});
  EXPECT_DOUBLE_EQ(schedule.factor(1, 10), 0.5);
  EXPECT_DOUBLE_EQ(schedule.factor(2, 10), 1);
  EXPECT_DOUBLE_EQ(schedule.factor(6, 10), 0.55);
  EXPECT_DOUBLE_EQ(schedule.factor(10, 10), 0.1);
}

TEST(Schedule, OnlyConstantHasNoWarmUpByDefault) {
  EXPECT_EQ(parsed<optim::ScheduleConfig>({"name=constant"}).factor(1, 1000), 1);
  EXPECT_EQ(parsed<optim::ScheduleConfig>({"name=constant", "warmup=4"}).factor(1, 1000), 0.25);
  EXPECT_EQ(parsed<optim::ScheduleConfig>({}).factor(1, 1000), 0.05);
}

/// A store of ones with its optimizer.
struct Trained {
  Trained(const params::UnitSpec& unit, const std::vector<std::string>& arguments,
          at::ScalarType type = at::kFloat)
      : store({unit}, {at::kCPU, type, /*training=*/true, type}),
        optimizer(parsed<optim::OptimConfig>(arguments), store,
                  ops::op_set(ops::Kernels::kAuto, at::kCPU), /*seed=*/0) {
    store.initialize(0);
    store.hold_gradient(0);
  }

  /// With all gradients at `gradient`, but a NaN in the tensor `spoilt`.
  optim::GradientCheck step(double gradient, const std::string& spoilt = "") {
    store.units()[0].grad.fill_(gradient);
    if (!spoilt.empty())
      store.master({spoilt}).grad.view(-1)[1] = std::numeric_limits<float>::quiet_NaN();
    auto check = optimizer.check_gradients();
    if (check.bad_tensor.empty()) optimizer.apply({++steps, 1, 1, check.skipped});
    return check;
  }
  at::Tensor weight(const std::string& name) const { return store.master({name}).value; }

  params::Store store;
  optim::Optimizer optimizer;
  int64_t steps = 0;
};

TEST(Optimizer, NamesTheFirstTensorThatIsNotFinite) {
  const auto check = Trained(kUnit, {"lr=0.1"}).step(1, "mlp.down");
  EXPECT_EQ(check.bad_tensor, "mlp.down");
  EXPECT_FALSE(std::isfinite(check.norm));
}

TEST(Optimizer, ASkippedTensorIsAsIfThatStepHadNotBeen) {
  Trained skipping(kUnit, {"lr=0.1", "skip_nonfinite=true"});
  Trained shorter(kUnit, {"lr=0.1"});
  Trained longer(kUnit, {"lr=0.1"});
  for (Trained* each : {&skipping, &shorter, &longer}) each->step(1);
  const auto check = skipping.step(2, "mlp.up");
  longer.step(2);
  for (Trained* each : {&skipping, &shorter, &longer}) each->step(-3);

  EXPECT_THAT(check.skipped, testing::ElementsAre("mlp.up"));
  EXPECT_DOUBLE_EQ(check.norm, 2 * std::sqrt(8 + 6 + 2));
  EXPECT_TRUE(skipping.weight("mlp.up").equal(shorter.weight("mlp.up")));
  EXPECT_TRUE(skipping.weight("mlp.down").equal(longer.weight("mlp.down")));
}

TEST(Optimizer, ChangesTooSmallForBf16AreLostOnlyByRoundingToNearest) {
  // More than one piece. Each step moves a weight by 1e-4, and bf16 has steps of 4e-3 there.
  const params::UnitSpec unit{{.name = "gain", .shape = {140'000}, .mean = 1}};
  const auto mean_after = [&](const std::string& rounding) {
    Trained trained(unit, {"lr=1e-4", "state_dtype=fp32", "rounding=" + rounding}, at::kBFloat16);
    for (int step = 0; step < 117; ++step) trained.step(1);
    return trained.weight("gain").mean(at::kDouble).item<double>();
  };
  EXPECT_EQ(mean_after("nearest"), 1);
  EXPECT_NEAR(mean_after("stochastic"), 1 - 117e-4, 1e-4);
  EXPECT_NEAR(mean_after("kahan"), 1 - 117e-4, 1e-4);
}

}  // namespace
}  // namespace ingot::test
