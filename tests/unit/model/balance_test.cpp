#include "model/balance.h"

#include "model/variants.h"
#include "support/tensors.h"

namespace ingot::test {
namespace {

constexpr const char* kFirstRouter = "model.layers.0.mlp.gate.weight";
constexpr const char* kFirstBias = "model.layers.0.mlp.gate.e_score_correction_bias";

/// One step's passes over the batches, which moves the biases. Returns its metrics.
Json balanced_step(model::Decoder& decoder, const std::vector<data::Batch>& batches,
                   const model::BalanceConfig& config = {}) {
  int64_t rows = 0;
  for (const auto& batch : batches) rows += batch.rows;
  model::Balance balance(decoder.shape(), decoder.store(), config, rows);
  const auto training = [&](const data::Batch& batch) {
    return model::Training{.loss = {.scale = 0.1, .chunk = 8},
                           .last_pass = &batch == &batches.back(),
                           .balance = &balance};
  };
  decoder.store().drop_gradients();
  if (balance.looks_ahead() && batches.size() > 1) {
    for (const auto& batch : batches) decoder.look_ahead(batch, training(batch));
  }
  for (const auto& batch : batches) decoder.accumulate(batch, training(batch));
  balance.move_biases();
  return balance.metrics();
}

TEST(Experts, OneOfOneIsTheDenseMlp) {
  const auto dense = tiny_model(tiny_shape(""));
  const auto sparse =
      tiny_model(tiny_shape("num_experts=1 num_experts_per_tok=1 moe_intermediate_size=24"));
  const auto twin = [&](const params::Parameter& parameter) -> const params::Parameter* {
    std::string name = parameter.spec.name;
    if (name.ends_with("mlp.gate.weight")) return nullptr;
    const std::string infix = "experts.0.";
    if (const size_t at = name.find(infix); at != std::string::npos) name.erase(at, infix.size());
    return &dense->store().parameter(name);
  };
  sparse->store().fill([&](const params::Parameter& parameter) {
    if (twin(parameter) != nullptr) parameter.kept.master.copy_(twin(parameter)->kept.master);
  });
  const auto batch = tiny_batch(2, 9);
  const model::Training training{.loss = {.chunk = 8}};
  EXPECT_TRUE(close(sparse->accumulate(batch, training), dense->accumulate(batch, training), 1e-6));
  for (const auto& parameter : sparse->store().parameters()) {
    EXPECT_TRUE(twin(parameter) == nullptr
                    ? parameter.kept.grad.abs().max().item<double>() < 1e-4
                    : close(parameter.kept.grad, twin(parameter)->kept.grad, 1e-5))
        << parameter.spec.name;
  }
}

TEST(Balance, CumulativeMetricsAreThoseOfTheSummedCounts) {
  const auto decoder =
      tiny_model(tiny_shape("num_hidden_layers=1 num_experts=4 num_experts_per_tok=1"));
  model::Balance balance(decoder->shape(), decoder->store(), {}, /*step_rows=*/1);
  ops::Routes routes;
  routes.choices = at::tensor({0, 0, 0, 1}, at::kLong).view({4, 1});
  routes.scores = at::full({4, 4}, 0.25);
  balance.begin_pass(1);
  balance.count(0, routes);
  balance.end_pass(/*last=*/true);
  std::vector<int64_t> choices{3, 2, 3, 0};
  const Json metrics = balance.add_to(choices);
  EXPECT_EQ(choices, (std::vector<int64_t>{6, 3, 3, 0}));
  EXPECT_EQ(metrics["experts/cumulative/max_violation"], 1.0);
  EXPECT_NEAR(metrics["experts/cumulative/cv"], std::sqrt(0.5), 1e-12);
  EXPECT_EQ(metrics["experts/cumulative/dead"], 0.25);
}

TEST(Balance, AUniformRouterHasALossOfK) {
  for (const std::string scoring : {"softmax", "sigmoid"}) {
    const auto decoder = tiny_model(tiny_shape(
        "num_hidden_layers=1 num_experts=8 num_experts_per_tok=3 scoring_func=" + scoring));
    decoder->store().parameter(kFirstRouter).kept.master.zero_();
    for (const auto scope : {model::AuxScope::kStep, model::AuxScope::kRow}) {
      const Json metrics = balanced_step(*decoder, {tiny_batch(2, 9)}, {scope});
      EXPECT_NEAR(metrics["router_aux_loss"], 3, 1e-6);
      // Ties go to the first three, which each get 8/3 of the mean.
      EXPECT_NEAR(metrics["experts/max_violation"], 5.0 / 3, 1e-12);
      EXPECT_NEAR(metrics["experts/cv"], std::sqrt(5.0 / 3), 1e-12);
      EXPECT_EQ(metrics["experts/dead"], 5.0 / 8);
    }
  }
}

TEST(Balance, TheBiasEvensOutASkewedRouterAndKeepsItsSum) {
  const auto decoder = tiny_model(
      tiny_shape("arch=glm4_moe num_hidden_layers=1 first_k_dense_replace=0 num_experts=4"));
  const at::Tensor bias = decoder->store().parameter(kFirstBias).kept.master;
  bias.copy_(at::tensor({1.0, 1.0, 0.0, 0.0}));
  std::vector<double> violations;
  for (int step = 0; step < 40; ++step) {
    violations.push_back(balanced_step(*decoder, {tiny_batch(4, 16)},
                                       {.router_bias_rate = 0.02})["experts/max_violation"]);
    EXPECT_NEAR(bias.sum().item<double>(), 2, 1e-5);
  }
  EXPECT_EQ(violations.front(), 1);
  EXPECT_LT(violations.back(), 0.25);
}

TEST(Balance, NeitherMicroBatchesNorPaddingChangeAnything) {
  const auto shape = tiny_shape("num_experts=8 router_bias=true router_aux_loss_coef=1");
  // A row of 9 tokens, and one of 4.
  auto both = tiny_batch(2, 9);
  both.filled = {9, 4};
  std::fill(both.targets.begin() + 13, both.targets.end(), data::kIgnored);
  auto second = tiny_batch(1, 4);
  std::copy_n(both.inputs.begin() + 9, 4, second.inputs.begin());
  std::copy_n(both.targets.begin() + 9, 4, second.targets.begin());
  for (const auto scope : {model::AuxScope::kStep, model::AuxScope::kRow}) {
    const auto whole = tiny_model(shape);
    const auto parts = tiny_model(shape);
    const Json want = balanced_step(*whole, {both}, {scope});
    const Json got = balanced_step(*parts, {tiny_batch(1, 9), second}, {scope});
    for (const auto& [name, value] : want.items()) EXPECT_NEAR(got[name], value, 1e-6) << name;
    for (const auto& parameter : parts->store().parameters()) {
      const params::Buffers& other = whole->store().parameter(parameter.spec.name).kept;
      EXPECT_TRUE(parameter.kept.master.equal(other.master)) << parameter.spec.name;
      EXPECT_TRUE(!parameter.is_trained() || close(parameter.kept.grad, other.grad, 1e-5))
          << parameter.spec.name;
    }
  }
}

}  // namespace
}  // namespace ingot::test
