#include <fmt/format.h>

#include "optim/trained.h"

namespace ingot::test {
namespace {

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
std::vector<float> after_one_step(const std::string& keys, double gradient) {
  Trained trained(kUnit, keys);
  trained.step(gradient, /*rate_factor=*/0.5);
  std::vector<float> values;
  for (const auto& spec : kUnit) values.push_back(trained.weight(spec.name).mean().item<float>());
  return values;
}

auto are(const std::vector<float>& values) {
  return testing::Pointwise(testing::FloatNear(1e-6F), values);
}

/// "NAME LR DECAY" of each tensor.
std::vector<std::string> treatments(const std::string& keys) {
  std::vector<std::string> lines;
  for (const auto& subject : optim::subjects_of(settled(keys, kUnit), {kUnit}, {})) {
    const optim::Hyper& hyper = subject.hyper;
    lines.push_back(fmt::format("{} {} {}", hyper.name, *hyper.lr, *hyper.weight_decay));
  }
  return lines;
}

TEST(Groups, DecaySparesVectorsUnlessAGroupWritesIt) {
  EXPECT_THAT(after_one_step("lr=1; weight_decay=0.2", 0), are({0.9, 0.9, 0.9, 1}));
  EXPECT_THAT(after_one_step("lr=1; weight_decay=0.2; groups=[{match: norm, lr: 2}]", 0),
              are({0.9, 0.9, 0.9, 1}));
  EXPECT_THAT(
      after_one_step("lr=1; weight_decay=0.2; groups=[{role: vector, weight_decay: 0.4}]", 0),
      are({0.9, 0.9, 0.9, 0.8}));
}

TEST(Groups, TheFirstMatchWinsAndTheScheduleScalesAll) {
  EXPECT_THAT(
      after_one_step(
          "lr=0.2; weight_decay=0; groups=[{match: up$, lr: 0.4}, {match: mlp, lr: 0.6}]", 1),
      are({0.9, 0.8, 0.7, 0.9}));
}

TEST(Groups, ATiedMatrixAnswersToBothNamesAndRoles) {
  for (const char* group : {"match: lm_head", "match: embed", "role: head", "role: embedding"}) {
    EXPECT_THAT(
        after_one_step(fmt::format("lr=0.2; weight_decay=0; groups=[{{{}, lr: 0}}]", group), 1),
        are({1, 0.9, 0.9, 0.9}));
  }
}

TEST(Groups, MuonLeavesAllButTheMatricesToAdamW) {
  using testing::ElementsAre;
  EXPECT_THAT(treatments("name=muon"),
              ElementsAre("adamw 0.003 0.1", "muon 0.02 0.1", "muon 0.02 0.1", "adamw 0.003 0"));
  EXPECT_THAT(treatments("name=muon; lr=0.5; groups=[{match: ., lr: 0.25}]"),
              ElementsAre("adamw 0.5 0.1", "muon 0.25 0.1", "muon 0.25 0.1", "adamw 0.5 0"));
  EXPECT_THAT(treatments("name=muon; lr=0.5; adamw={lr: 0.125, weight_decay: 1}; groups=[{match: "
                         "norm, name: adamw}]"),
              ElementsAre("adamw 0.125 1", "muon 0.5 0.1", "muon 0.5 0.1", "adamw 0.125 0"));
}

TEST(Groups, AKeyThatIsGivenNowhereHasTheDefaultOfEachOptimizer) {
  EXPECT_THAT(
      treatments("groups=[{match: up, name: muon}, {match: down, name: ellis, lr: 1}]"),
      testing::ElementsAre("adamw 0.003 0.1", "muon 0.02 0.1", "ellis 1 0.0001", "adamw 0.003 0"));
}

TEST(Groups, AnotherOptimizerInheritsOnlyWhatAllShare) {
  const auto config =
      settled("name=muon; nesterov=true; cautious=true; normalize_grad=true", kUnit);
  const auto hyper = config.hyper_of(config.membership_of(kUnit[0]), /*is_vector=*/false);
  EXPECT_FALSE(*hyper.nesterov || hyper.cautious);
  EXPECT_TRUE(hyper.normalize_grad);
}

TEST(Groups, MistakesAreRefused) {
  const auto check = [](const char* keys) { return [=] { settled(keys, kUnit); }; };
  EXPECT_THAT(check("groups=[{lr: 1}]"), refuses("groups.0", "which tensors"));
  EXPECT_THAT(check("groups=[{match: a, rl: 1}]"), refuses("groups.0.rl", "groups.0.lr?"));
  EXPECT_THAT(check("groups=[{match: a, lr: -1}]"), refuses("groups.0.lr", "at least 0"));
  EXPECT_THAT(check("groups=[{match: .}, {match: '*mlp'}]"),
              refuses("optim.groups.1.match", "regular expression"));
  EXPECT_THAT(check("name=kron; nesterov=true"), refuses("optim.nesterov", "Kron"));
  EXPECT_THAT(check("groups=[{match: up, name: ellis, beta2_poly: 3, debias_betas: true}]"),
              refuses("optim.groups.0.beta2_poly"));
  EXPECT_THAT(check("schedule_free=true; betas=[0, 0.9]"), refuses("optim.betas", "average"));
  EXPECT_THAT(check("name=caspr; shampoo.roots_every=0"), refuses("optim.shampoo.roots_every"));
}

Trained::Gradient spoilt_in(const std::string& name, double elsewhere) {
  return [=](const params::ParameterSpec& spec, const at::Tensor&) {
    return at::scalar_tensor(spec.name == name ? std::nan("") : elsewhere);
  };
}

TEST(Optimizer, NamesTheFirstTensorThatIsNotFinite) {
  const auto check = Trained(kUnit, "lr=0.1").step(spoilt_in("mlp.down", 1));
  EXPECT_EQ(check.bad_tensor, "mlp.down");
  EXPECT_FALSE(std::isfinite(check.norm));
}

TEST(Optimizer, ASkippedTensorIsAsIfThatStepHadNotBeen) {
  for (const std::string name : {"adamw", "ellis", "muon", "shampoo"}) {
    Trained skipping(kUnit, "lr=0.1; skip_nonfinite=true; name=" + name);
    Trained shorter(kUnit, "lr=0.1; name=" + name);
    Trained longer(kUnit, "lr=0.1; name=" + name);
    for (Trained* each : {&skipping, &shorter, &longer}) each->step(1);
    const auto check = skipping.step(spoilt_in("mlp.up", 2));
    longer.step(2);
    for (Trained* each : {&skipping, &shorter, &longer}) each->step(-3);

    EXPECT_THAT(check.skipped, testing::ElementsAre("mlp.up"));
    EXPECT_DOUBLE_EQ(check.norm, 2 * std::sqrt(8 + 6 + 2));
    EXPECT_TRUE(skipping.weight("mlp.up").equal(shorter.weight("mlp.up"))) << name;
    EXPECT_TRUE(skipping.weight("mlp.down").equal(longer.weight("mlp.down"))) << name;
  }
}

TEST(Optimizer, ChangesTooSmallForBf16AreLostOnlyByRoundingToNearest) {
  // More than one piece. Each step moves a weight by 1e-4, and bf16 has steps of 4e-3 there.
  const params::UnitSpec unit{{.name = "gain", .shape = {140'000}, .mean = 1}};
  const auto mean_after = [&](const std::string& rounding) {
    Trained trained(unit, "lr=1e-4; state_dtype=fp32; rounding=" + rounding, at::kBFloat16);
    for (int step = 0; step < 117; ++step) trained.step(1);
    return trained.weight("gain").mean(at::kDouble).item<double>();
  };
  EXPECT_EQ(mean_after("nearest"), 1);
  EXPECT_NEAR(mean_after("stochastic"), 1 - 117e-4, 1e-4);
  EXPECT_NEAR(mean_after("kahan"), 1 - 117e-4, 1e-4);
}

}  // namespace
}  // namespace ingot::test
