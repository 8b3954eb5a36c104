#include <fmt/format.h>

#include "ops/cpu/onednn.h"
#include "ops/fused_op.h"
#include "ops/gemm.h"

namespace ingot::test {
namespace {

INSTANTIATE_TEST_SUITE_P(, FusedOp,
                         testing::Combine(testing::ValuesIn(ops::cpu::instruction_sets()),
                                          testing::Values(at::kFloat, at::kBFloat16)),
                         [](const auto& info) {
                           return std::get<0>(info.param) + "_" +
                                  c10::toString(std::get<1>(info.param));
                         });

TEST_P(FusedOp, AddRmsNormMatchesItsReference) {
  // No rows, a few elements, a ragged vector tail, and more rows than one block takes.
  for (const auto& [rows, width] : {std::pair{0, 64}, {1, 2}, {3, 67}, {133, 256}}) {
    for (const bool adds : {true, false}) {
      SCOPED_TRACE(fmt::format("{} rows of width {}, branch {}", rows, width, adds));
      Tensors inputs{normal({rows, width}, 1)};
      if (adds) inputs.push_back(normal({rows, width}, 2, type()));
      const Call call = [&](const auto& ops, const auto& in, const auto& weights) -> Tensors {
        const auto normed_type = in[0].scalar_type() == at::kDouble ? at::kDouble : type();
        const auto out =
            ops.add_rms_norm(in[0], adds ? in[1] : at::Tensor(), {weights[0], 0.01, normed_type});
        return {out.stream, out.normed};
      };
      expect_matches_reference(call, inputs, {normal({width}, 3)});
    }
  }
}

TEST_P(FusedOp, LinearMatchesItsReference) {
  for (const auto& [rows, in_width, out_width] :
       {std::tuple{0, 8, 4}, {1, 1, 1}, {1, 9, 5}, {70, 33, 129}}) {
    SCOPED_TRACE(fmt::format("{} x {} to {}", rows, in_width, out_width));
    const Call call = [](const auto& ops, const auto& in, const auto& weights) -> Tensors {
      return {ops.linear(in[0], {weights[0], weights[1]})};
    };
    expect_matches_reference(call, {normal({rows, in_width}, 1, type())},
                             {normal({out_width, in_width}, 2, type()), normal({out_width}, 3)});
  }
}

TEST_P(FusedOp, QkvRotaryMatchesItsReference) {
  for (const auto& [rows, heads, kv_heads, size] :
       {std::tuple{1, 1, 1, 2}, {37, 6, 2, 10}, {130, 2, 2, 64}}) {
    SCOPED_TRACE(fmt::format("{} rows, {} and {} heads of {}", rows, heads, kv_heads, size));
    const auto angles = normal({rows, size / 2}, 4);
    const int outputs = (heads + 2 * kv_heads) * size;
    const Call call = [&](const auto& ops, const auto& in, const auto& weights) -> Tensors {
      const auto out =
          ops.qkv_rotary(in[0], {weights[0], weights[1]}, kv_heads, {angles.cos(), angles.sin()});
      return {out.q, out.k, out.v};
    };
    expect_matches_reference(call, {normal({rows, 24}, 1, type())},
                             {normal({outputs, 24}, 2, type()), normal({outputs}, 3)});
  }
}

TEST_P(FusedOp, SwigluMlpMatchesItsReference) {
  // The last case saturates the sigmoid on both sides.
  for (const auto& [rows, hidden, gain] :
       {std::tuple{0, 8, 1.0}, {1, 3, 0.25}, {200, 99, 0.25}, {9, 40, 64.0}}) {
    SCOPED_TRACE(fmt::format("{} rows, width {}, gain {}", rows, hidden, gain));
    const Call call = [](const auto& ops, const auto& in, const auto& weights) -> Tensors {
      return {ops.swiglu_mlp(in[0], {weights[0], weights[1]}, {weights[2], weights[3]})};
    };
    expect_matches_reference(call, {normal({rows, 20}, 1, type())},
                             {normal({2 * hidden, 20}, 2, type()) * gain, normal({2 * hidden}, 3),
                              normal({20, hidden}, 4, type()), normal({20}, 5)});
  }
}

TEST_P(FusedOp, EmbeddingSumsTheGradientsOfRepeatedIds) {
  const auto ids = (normal({300}, 1).abs() * 5).to(at::kLong);
  const Call call = [&](const auto& ops, const auto& /*in*/, const auto& weights) -> Tensors {
    return {ops.embedding(ids, weights[0])};
  };
  expect_matches_reference(call, {}, {normal({50, 37}, 2)});
}

TEST_P(FusedOp, HeadLossMatchesItsReferenceForAnyChunk) {
  for (const auto& [rows, vocab, gain] :
       {std::tuple{0, 5, 1.0}, {1, 2, 0.25}, {70, 257, 0.25}, {9, 1000, 8.0}, {5, 13'001, 0.25}}) {
    for (const ops::LossOptions options : {ops::LossOptions{0.5, 0, 16}, {0.25, 0.1, 512}}) {
      SCOPED_TRACE(fmt::format("{} rows, vocabulary {}, chunk {}", rows, vocab, options.chunk));
      const auto targets = (normal({rows}, 3).abs() * 1000).to(at::kLong).remainder(vocab);
      const Call call = [&](const auto& ops, const auto& in, const auto& weights) -> Tensors {
        const auto loss = ops.head_loss(in[0], weights[0], targets, options);
        return {loss.objective, loss.sums};
      };
      expect_matches_reference(call, {normal({rows, 12}, 1, type())},
                               {normal({vocab, 12}, 2, type()) * gain});
    }
  }
}

TEST_P(FusedOp, HeadLossLetsNanThrough) {
  const auto x = normal({4, 8}, 1, type());
  x[2][3] = std::numeric_limits<float>::quiet_NaN();
  const auto loss =
      ops::head_loss(x, {normal({40, 8}, 2, type())}, tensors::indices(4, at::kCPU), {});
  EXPECT_TRUE(loss.sums[0].isnan().item<bool>());
}

TEST_P(FusedOp, AFrozenWeightStillPassesGradientsToItsInput) {
  const Call call = [](const auto& ops, const auto& in, const auto& /*weights*/) -> Tensors {
    const auto weight = normal({8, 8}, 2, type()).to(in[0].scalar_type());
    return {ops.linear(in[0], {.weight = {weight}})};
  };
  expect_matches_reference(call, {normal({5, 8}, 1, type())}, {});
}

TEST_P(FusedOp, ProductsAddIntoFp32WithoutRounding) {
  const auto a = normal({300, 17}, 1, type());
  const auto b = normal({300, 23}, 2, type());
  const auto sum = normal({17, 23}, 3);
  const auto want = sum + a.to(at::kDouble).t().mm(b.to(at::kDouble));
  ops::gemm_add(sum, a.t(), b);
  EXPECT_TRUE(close(sum, want, tolerance(at::kFloat)));
}

TEST(OneDnn, MultipliesFp32InEveryLayoutAlsoWhereItIsNotTheDefault) {
  const auto strided = [](const at::Tensor& x) {
    return ops::cpu::Strided{x.data_ptr(), ops::cpu::Type::kFp32, x.size(0),
                             x.size(1),    x.stride(0),           x.stride(1)};
  };
  for (const auto& a : {normal({70, 33}, 1), normal({33, 70}, 1).t()}) {
    for (const auto& b : {normal({33, 9}, 2), normal({9, 33}, 2).t()}) {
      const auto out = normal({70, 9}, 3);
      for (const int times : {1, 2}) {
        if (!ops::cpu::onednn_gemm(strided(out), strided(a), strided(b),
                                   /*accumulate=*/times == 2)) {
          GTEST_SKIP() << "built without oneDNN";
        }
        EXPECT_TRUE(
            close(out, a.to(at::kDouble).mm(b.to(at::kDouble)) * times, tolerance(at::kFloat)));
      }
    }
  }
}

TEST_P(FusedOp, AdamWMatchesItsReferenceOverSeveralSteps) {
  for (const int64_t size : {1, 67, 40'003}) {
    const auto start = normal({size}, 1);
    const params::Buffers exact{start.to(at::kDouble), start.to(at::kDouble),
                                start.to(at::kDouble)};
    const params::Buffers tuned{start, start.to(type()), start.clone()};
    const auto exact_state = start.new_zeros({2, size}, at::kDouble);
    const auto state = start.new_zeros({2, size});
    for (int64_t count = 1; count <= 4; ++count) {
      exact.grad.copy_(tuned.grad.copy_(normal({size}, 10 + count)));
      const ops::AdamWStep step{0.1, 0.9, 0.99, 1e-3, 0.3, count, 0.5};
      ops::adamw(tuned, state[0], state[1], step);
      ops::adamw_reference(exact, exact_state[0], exact_state[1], step);
    }
    EXPECT_TRUE(close(tuned.master, exact.master, tolerance(at::kFloat)));
    EXPECT_TRUE(close(state[0], exact_state[0], tolerance(at::kFloat)));
    EXPECT_TRUE(close(state[1], exact_state[1], tolerance(at::kFloat)));
    EXPECT_TRUE(tuned.compute.equal(tuned.master.to(type())));
  }
}

TEST_P(FusedOp, SumOfSquaresIsAccurateAndIgnoresTheThreadCount) {
  for (const int64_t size : {0, 1, 67, 100'003}) {
    const auto values = normal({size}, 1);
    at::set_num_threads(1);
    const double sum = ops::sum_squares(values);
    EXPECT_NEAR(sum, ops::sum_squares_reference(values.to(at::kDouble)), 1e-6 * sum);
    at::set_num_threads(3);
    EXPECT_EQ(ops::sum_squares(values), sum);
  }
}

}  // namespace
}  // namespace ingot::test
