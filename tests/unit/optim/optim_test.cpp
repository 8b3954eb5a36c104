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
                             ops::op_set(ops::Kernels::kAuto, at::kCPU));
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

}  // namespace
}  // namespace ingot::test
