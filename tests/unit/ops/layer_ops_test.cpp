#include <fmt/format.h>

#include <bit>

#include "ops/fused_op.h"
#include "ops/gemm.h"
#include "ops/structured.h"

namespace ingot::test {
namespace {

INSTANTIATE_TEST_SUITE_P(, FusedOp,
                         testing::Combine(testing::ValuesIn(FusedOp::forms()),
                                          testing::Values(at::kFloat, at::kBFloat16)),
                         [](const auto& info) {
                           return std::get<0>(info.param) + "_" +
                                  c10::toString(std::get<1>(info.param));
                         });

TEST_P(FusedOp, AddNormMatchesItsReference) {
  using enum cases::NormKind;
  // No rows, a few elements, a ragged vector tail, and more rows than one block takes.
  for (const auto& [rows, width] : {std::pair{0, 64}, {1, 2}, {3, 67}, {133, 256}}) {
    for (const bool adds : {true, false}) {
      SCOPED_TRACE(fmt::format("{} rows of width {}, branch {}", rows, width, adds));
      expect_matches_reference(cases::add_norm(rows, width, adds, type()));
      // Centred, two channels are always ±1, and have no gradient to compare.
      if (width == 2) continue;
      for (const auto kind : {kLayer, kOffset, kBare})
        expect_matches_reference(cases::add_norm(rows, width, adds, type(), kind));
    }
  }
}

TEST_P(FusedOp, ANormsOutputIsShedUntilTheBackwardPassAndNoBitChanges) {
  const auto gradient = [&](bool sheds) {
    const auto residual = sample({70, 67}, 1, at::kFloat).requires_grad_();
    const ops::Norm norm{.gain = {sample({67}, 2, at::kFloat)},
                         .eps = 1e-5,
                         .type = type(),
                         .bias = {sample({67}, 3, at::kFloat)},
                         .centers = true};
    const auto entry = op_set().add_norm(residual, sample({70, 67}, 4, type()), norm);
    auto output = entry.normed.square();
    if (sheds) {
      output = ops::shed_until_backward(entry, output);
      const bool is_shed = entry.normed.storage().data() == nullptr;
      EXPECT_EQ(is_shed, device().is_cpu() && kernels() == ops::Kernels::kFused);
    }
    return ops::backpropagate({output}, {sample({70, 67}, 5, type())}, {residual})[0];
  };
  EXPECT_TRUE(gradient(true).equal(gradient(false)));
}

TEST_P(FusedOp, DropoutAndAdaptersMatchTheirReferences) {
  for (const int64_t length : {1, 37}) {
    expect_matches_reference(cases::dropout(length, 67, type()));
    expect_matches_reference(cases::adapted_linear(length, type()));
  }
}

TEST_P(FusedOp, ClampedMixedAndNormedHeadsMatchTheirReference) {
  for (const auto& [rows, heads, kv_heads, size] :
       {std::tuple{5, 1, 1, 6}, {37, 6, 2, 10}, {130, 2, 2, 64}}) {
    for (const bool interleaved : {false, true}) {
      SCOPED_TRACE(fmt::format("{} rows, heads of {}, interleaved {}", rows, size, interleaved));
      expect_matches_reference(
          cases::shaped_heads(rows, {heads, kv_heads, size}, interleaved, type()));
    }
  }
}

TEST_P(FusedOp, EachActivationMatchesItsReference) {
  using enum ops::Activation;
  for (const auto activation : {kSilu, kRelu, kSigmoid, kGelu, kGeluTanh}) {
    SCOPED_TRACE(static_cast<int>(activation));
    expect_matches_reference(cases::activate(33, 67, activation, type()));
    // Rounding a projection can carry it across ReLU's corner, where the gradient jumps.
    if (activation == kRelu && type() == at::kBFloat16) continue;
    for (const bool gated : {true, false}) {
      expect_matches_reference(cases::mlp(40, 99, 0.25, type(), {activation, gated}));
    }
  }
}

TEST_P(FusedOp, LinearMatchesItsReference) {
  for (const auto& [rows, in_width, out_width] :
       {std::tuple{0, 8, 4}, {1, 1, 1}, {1, 9, 5}, {70, 33, 129}}) {
    SCOPED_TRACE(fmt::format("{} x {} to {}", rows, in_width, out_width));
    expect_matches_reference(cases::linear(rows, in_width, out_width, type()));
  }
}

TEST_P(FusedOp, QkvRotaryMatchesItsReference) {
  for (const auto& [rows, heads, kv_heads, size] :
       {std::tuple{1, 1, 1, 2}, {37, 6, 2, 10}, {130, 2, 2, 64}}) {
    SCOPED_TRACE(fmt::format("{} rows, {} and {} heads of {}", rows, heads, kv_heads, size));
    expect_matches_reference(cases::qkv_rotary(rows, {heads, kv_heads, size}, type()));
  }
}

TEST_P(FusedOp, RotaryOnPartOfAHeadMatchesItsReference) {
  for (const cases::Heads& heads :
       {cases::Heads{3, 1, 7, 0, 5}, {2, 2, 45, 9, 0}, {2, 1, 9, 2, 3}}) {
    SCOPED_TRACE(fmt::format("heads of {}", heads.size));
    expect_matches_reference(cases::qkv_rotary(37, heads, type()));
    // The error of the lone coefficient's gradient is relative to one sum. With 37 rows that
    // cancels to a 170th of its usual size, and the order of its terms decides the test.
    for (const bool interleaved : {false, true})
      expect_matches_reference(cases::shaped_heads(35, heads, interleaved, type()));
  }
}

TEST(RotaryReference, TurnsOnlyItsPartOfEachHead) {
  const auto x = tensors::indices(14, at::kCPU).to(at::kFloat).unsqueeze(0);
  const auto turned = [&](bool interleaved) {
    const ops::Angles quarter{at::zeros({1, 2}), at::ones({1, 2}), interleaved, 1, 2};
    return ops::project_heads_reference(x, {{at::eye(14)}},
                                        {{{.width = 14, .turns = true}}, quarter})[0][0];
  };
  EXPECT_TRUE(
      close(turned(false), at::tensor({0, -3, -4, 1, 2, 5, 6, 7, -10, -11, 8, 9, 12, 13}), 0));
  EXPECT_TRUE(
      close(turned(true), at::tensor({0, -2, 1, -4, 3, 5, 6, 7, -9, 8, -11, 10, 12, 13}), 0));
}

TEST_P(FusedOp, MlpMatchesItsReference) {
  // The last case saturates the sigmoid on both sides.
  for (const auto& [rows, hidden, gain] :
       {std::tuple{0, 8, 1.0}, {1, 3, 0.25}, {200, 99, 0.25}, {9, 40, 64.0}}) {
    SCOPED_TRACE(fmt::format("{} rows, width {}, gain {}", rows, hidden, gain));
    expect_matches_reference(cases::mlp(rows, hidden, gain, type()));
  }
}

TEST_P(FusedOp, EmbeddingSumsTheGradientsOfRepeatedIds) {
  expect_matches_reference(cases::embedding(300, 50, 37));
}

TEST_P(FusedOp, HeadLossMatchesItsReferenceForAnyChunk) {
  for (const auto& [rows, vocab, gain] :
       {std::tuple{0, 5, 1.0}, {1, 2, 0.25}, {70, 257, 0.25}, {9, 1000, 8.0}, {5, 13'001, 0.25}}) {
    for (const ops::LossOptions options :
         {ops::LossOptions{0.5, 0, 16}, {0.25, 0.1, 512}, {0.25, 0.1, 16, 3}}) {
      SCOPED_TRACE(fmt::format("{} rows, vocabulary {}, chunk {}", rows, vocab, options.chunk));
      expect_matches_reference(cases::head_loss(rows, vocab, gain, options, type()));
    }
  }
}

TEST_P(FusedOp, HeadLossLetsNanThrough) {
  const auto x = sample({4, 8}, 1, type());
  x[2][3] = std::numeric_limits<float>::quiet_NaN();
  const auto loss =
      op_set().head_loss(x, {sample({40, 8}, 2, type())}, tensors::indices(4, device()), {});
  EXPECT_TRUE(loss.sums[0].isnan().item<bool>());
}

TEST_P(FusedOp, AFrozenWeightStillPassesGradientsToItsInput) {
  const auto call = [](const auto& ops, const auto& in, const auto& /*weights*/) -> Tensors {
    return {ops.linear(in[0], {.weight = {sample_normal({8, 8}, 2, type()).to(in[0])}})};
  };
  expect_matches_reference({call, {sample_normal({5, 8}, 1, type())}, {}});
}

TEST_P(FusedOp, UpdatesMatchTheirReferencesOverSeveralSteps) {
  for (const int64_t size : {1, 67, 40'003}) {
    for (const bool plain : {true, false})
      expect_matches_reference(cases::adam(size, type(), plain), tolerance(at::kFloat));
    expect_matches_reference(cases::descend(size), tolerance(at::kFloat));
  }
}

TEST_P(FusedOp, NormalValuesMatchTheirReferenceAndAreNormal) {
  expect_matches_reference(cases::fill_normal(67), tolerance(at::kFloat));
  const auto values = at::empty({200'000});
  ops::fill_normal(values, /*key=*/0x1234'5678'9abc'def0);
  EXPECT_NEAR(values.mean().item<double>(), 0, 0.01);
  EXPECT_NEAR(values.square().mean().item<double>(), 1, 0.01);
  EXPECT_NEAR(values.pow(4).mean().item<double>(), 3, 0.1);
  EXPECT_NEAR((values.slice(0, 1) * values.slice(0, 0, -1)).mean().item<double>(), 0, 0.01);
}

TEST_P(FusedOp, StructuredProductsEqualWholeOnesInEitherLayout) {
  for (const int64_t rows : {1, 67, 301}) {
    const auto upper = sample_normal({rows, rows}, 1, type()).triu().to(device());
    const auto wide = upper.to(at::kFloat);
    EXPECT_TRUE(close(ops::upper_times_upper(upper, upper), wide.mm(wide), 1e-5));
    for (const auto& sample :
         {sample_normal({rows, 35}, 2, type()), sample_normal({35, rows}, 2, type()).t()}) {
      const auto x = sample.to(device());
      const auto exact = x.to(at::kFloat);
      EXPECT_TRUE(close(ops::gram(x), exact.mm(exact.t()), 1e-5));
      EXPECT_TRUE(close(ops::upper_times(upper, x), wide.mm(exact), 1e-5));
      EXPECT_TRUE(close(ops::upper_transposed_times(upper, x), wide.t().mm(exact), 1e-5));
    }
  }
}

TEST_P(FusedOp, SumOfSquaresIsAccurateAndIgnoresTheThreadCount) {
  for (const int64_t size : {0, 1, 67, 100'003}) {
    expect_matches_reference(cases::sum_squares(size), 1e-6);
    const auto values = sample({size}, 1, at::kFloat);
    at::set_num_threads(1);
    const auto sum = op_set().sum_squares(values);
    at::set_num_threads(3);
    EXPECT_TRUE(op_set().sum_squares(values).equal(sum));
  }
}

TEST(OpCase, ANanOrAnotherShapeIsNeverClose) {
  const auto values = sample_normal({3}, 1);
  EXPECT_EQ(ops::relative_error(values, values), 0);
  EXPECT_NEAR(ops::relative_error(values * 1.5, values), 0.5, 1e-6);
  EXPECT_GT(ops::relative_error(values * std::numeric_limits<float>::quiet_NaN(), values), 1e9);
  EXPECT_GT(ops::relative_error(values.unsqueeze(0), values), 1e9);
}

TEST_P(FusedOp, StochasticRoundingIsUnbiasedAndGivesTheSameBitsEverywhere) {
  for (const int64_t size : {1, 67, 40'003})
    expect_matches_reference(cases::round_stochastically(size), 0);
  const auto rounded = [&](float value) {
    const auto to = tensors::empty({100'000}, at::kBFloat16, device());
    op_set().round_stochastically(to.new_full(to.sizes(), value, at::kFloat), to, /*key=*/5);
    return to.to(at::kDouble);
  };
  EXPECT_NEAR(rounded(-1.001F).mean().item<double>(), -1.001, 3e-5);
  EXPECT_EQ(rounded(1.001F).max().item<double>(), 1 + 0x1p-7);
  EXPECT_TRUE((rounded(1.5F) == 1.5).all().item<bool>());
  EXPECT_TRUE(rounded(std::numeric_limits<float>::infinity()).isinf().all().item<bool>());
  EXPECT_TRUE(rounded(std::bit_cast<float>(0x7fff'ffff)).isnan().all().item<bool>());
}

TEST_P(FusedOp, AFrequentIdLosesNoGradientInABf16Table) {
  const auto table = tensors::zeros({3, 8}, at::kBFloat16, device());
  const ops::Weight weight{table, table.clone()};
  const auto rows = op_set().embedding(tensors::indices(1025, device()).clamp_max(1), weight);
  ops::backpropagate({rows}, {rows.new_ones(rows.sizes())}, {});
  const std::vector<float> want{1, 1024, 0};
  EXPECT_TRUE(close(weight.grad.select(1, 7), tensors::from_values<float>(want, at::kCPU), 0));
}

}  // namespace
}  // namespace ingot::test
