#include <fmt/format.h>

#include "ops/fused_op.h"

namespace ingot::test {
namespace {

using cases::Attending;

/// Each kind of mask: documents, padding, windows.
std::vector<Attending> under_every_mask(Attending sizes) {
  std::vector<Attending> all;
  for (const auto& [document, padding, window] :
       {std::tuple{0, 0, 0}, {9, 0, 0}, {150, 0, 0}, {0, 0, 2}, {0, 0, 100}, {60, 20, 20}}) {
    sizes.document = document;
    sizes.padding = padding < sizes.length ? padding : 0;
    sizes.window = window;
    all.push_back(sizes);
  }
  return all;
}

std::string trace(const Attending& sizes) {
  return fmt::format("length {}, documents of {}, window {}", sizes.length, sizes.document,
                     sizes.window);
}

TEST_P(FusedOp, AttentionMatchesItsReferenceUnderEveryMask) {
  if (form() == "emulated") GTEST_SKIP() << "attention has no CUDA kernel of ingot's own";
  // Less than a vector, ragged everywhere, exactly one tile, several tiles, several stages or
  // chunks, a wide head and an odd one. On a GPU in bf16, heads of 32, 64 and 136 run flash
  // attention.
  for (const Attending& base : {Attending{8, 2, {1, 1, 2}},
                                {3, 37, {6, 2, 10}},
                                {2, 64, {2, 2, 32}},
                                {2, 301, {3, 1, 64}},
                                {1, 530, {12, 2, 4}},
                                {1, 70, {1, 1, 136}},
                                {2, 131, {2, 1, 17}}}) {
    for (const Attending& sizes : under_every_mask(base)) {
      SCOPED_TRACE(trace(sizes));
      expect_matches_reference(cases::attention(sizes, type()));
    }
  }
}

TEST_P(FusedOp, AttentionWithASoftCapAndDropoutMatchesItsReference) {
  for (const auto& [soft_cap, dropout] : {std::pair{1.5, 0.0}, {0.0, 0.3}}) {
    expect_matches_reference(cases::attention(
        {2, 270, {2, 1, 8}, /*document=*/150, /*padding=*/3, /*window=*/90, soft_cap, dropout},
        type()));
  }
}

TEST(CpuAttention, IsRightOnMoreThreadsThanBlocksOfQueries) {
  const auto test = cases::attention({1, 700, {6, 2, 16}}, at::kFloat);
  const Tensors want = test.exact();
  const int threads = at::get_num_threads();
  at::set_num_threads(64);
  const Tensors got = test.run(ops::Kernels::kFused, at::kCPU);
  at::set_num_threads(threads);
  for (size_t index = 0; index < want.size(); ++index)
    EXPECT_TRUE(close(got.at(index), want[index], tolerance(at::kFloat)));
}

TEST_P(FusedOp, AttentionIsStableWhenScoresAreHuge) {
  const auto in = sample({200, 48}, 1, type()).chunk(3, 1);
  const auto mask = Attending{1, 200}.mask(device());
  const auto got = op_set().attention({in[0], in[1], in[2]}, {16, 1e4}, mask);
  const auto want = ops::attention_reference({in[0], in[1], in[2]}, {16, 1e4}, mask);
  EXPECT_TRUE(close(got, want, tolerance(type())));
}

TEST_P(FusedOp, AttendingTokenByTokenToACacheEqualsAttendingAtOnce) {
  constexpr int64_t kLength = 21;
  const auto in = sample({kLength, 100}, 1, type()).split_with_sizes({60, 20, 20}, 1);
  for (const auto& [window, soft_cap] : {std::pair{0, 0.0}, {5, 1.5}}) {
    const ops::AttentionOptions options{.head_dim = 10, .scale = 0.4, .soft_cap = soft_cap};
    const auto mask = Attending{.rows = 1, .length = kLength, .window = window}.mask(device());
    const auto want = ops::attention_reference(
        {in[0].to(at::kDouble), in[1].to(at::kDouble), in[2].to(at::kDouble)}, options, mask);
    ops::KvSlot slot;
    Tensors rows;
    for (int64_t token = 0; token < kLength; ++token) {
      const auto own = [&](const at::Tensor& x) { return x.narrow(0, token, 1); };
      rows.push_back(
          op_set().cached_attention({own(in[0]), own(in[1]), own(in[2])}, options, window, slot));
    }
    EXPECT_TRUE(close(at::cat(rows), want, tolerance(type())));
  }
}

/// What flash attention promises, from the reference: it knows the spans, and not the positions.
at::Tensor attend_within_spans(const ops::Qkv& in, const ops::Mask& mask) {
  const at::Tensor& starts = mask.spans().starts;
  Tensors parts;
  for (int64_t span = 0; span < mask.spans().count(); ++span) {
    const auto first = starts[span].item<int64_t>();
    const auto length = starts[span + 1].item<int64_t>() - first;
    EXPECT_LE(length, mask.spans().longest);
    const auto cut = [&](const at::Tensor& x) { return x.narrow(0, first, length).flatten(1); };
    const auto causal = Attending{.rows = 1, .length = length, .window = mask.window()};
    parts.push_back(ops::attention_reference({cut(in.q), cut(in.k), cut(in.v)},
                                             {in.q.size(2), 1 / std::sqrt(in.q.size(2))},
                                             causal.mask(at::kCPU)));
  }
  return at::cat(parts).view(in.q.sizes());
}

TEST(AttentionBySpans, EqualsTheReferenceGivenAKernelLikeFlash) {
  auto all = under_every_mask({3, 70, {4, 2, 8}});
  all.push_back({3, 70, {4, 2, 8}, /*document=*/2});
  for (const Attending& sizes : all) {
    SCOPED_TRACE(trace(sizes));
    auto test = cases::attention(sizes, at::kFloat);
    const Tensors want = test.exact();
    const auto mask = sizes.mask(at::kCPU);
    test.call = [&](const auto& /*ops*/, const Tensors& in, const auto& /*weights*/) -> Tensors {
      return {ops::attention_by_spans({in[0], in[1], in[2]}, 8, mask, [&](const ops::Qkv& heads) {
        return attend_within_spans(heads, mask);
      })};
    };
    const Tensors got = test.run(ops::Kernels::kAuto, at::kCPU);
    for (size_t index = 0; index < want.size(); ++index) {
      EXPECT_TRUE(close(got[index], want[index], tolerance(at::kFloat))) << "result " << index;
    }
  }
}

TEST(Mask, PaddingMakesOneSpanAndNoSpanCrossesRows) {
  const std::vector<int32_t> positions{0, 1, 0, 0, 0, /**/ 0, 0, 1, 2, 3};
  const ops::Mask mask(positions, 2, at::kCPU);
  const std::vector<int32_t> starts{0, 2, 5, 6, 10};
  EXPECT_TRUE(mask.spans().starts.equal(tensors::from_values<int32_t>(starts, at::kCPU)));
  EXPECT_EQ(mask.spans().longest, 4);
  EXPECT_EQ(mask.first_key(4), 1);
  EXPECT_EQ(ops::Mask(positions, 2, at::kCPU, /*window=*/2).first_key(4), 3);
}

/// With one-hot values, each row of the output is a query's probabilities.
at::Tensor probabilities(const at::Tensor& q, const ops::AttentionOptions& options,
                         const ops::Mask& mask) {
  const auto one_hot = q.new_zeros({mask.length(), mask.length()}).fill_diagonal_(1);
  const auto all = one_hot.repeat({mask.rows(), 1});
  return ops::attention_reference({q, all, all}, options, mask);
}

TEST(AttentionReference, AveragesExactlyTheVisibleValues) {
  const std::vector<int32_t> restarting{0, 1, 2, 0, 1};
  const auto out = probabilities(tensors::zeros({5, 5}, at::kFloat, at::kCPU), {5, 1},
                                 {restarting, 1, at::kCPU, /*window=*/2});
  const std::vector<float> want{2, 0, 0, 0, 0, /**/ 1, 1, 0,      0, 0, /**/ 0, 1, 1,
                                0, 0, 0, 0, 0, 2,      0, /**/ 0, 0, 0, 1,      1};
  EXPECT_TRUE((out * 2).flatten().equal(tensors::from_values<float>(want, at::kCPU)));
}

TEST(AttentionReference, CapsTheScaledScores) {
  const std::vector<float> scores{0, 0, 8, 0};
  const auto out =
      probabilities(tensors::from_values<float>(scores, at::kCPU).view({2, 2}),
                    {.head_dim = 2, .scale = 0.5, .soft_cap = 3}, Attending{1, 2}.mask(at::kCPU));
  EXPECT_NEAR(out[1][0].item<double>(), 1 / (1 + std::exp(-3 * std::tanh(4.0 / 3))), 1e-6);
}

TEST(AttentionReference, DropsItsShareByTheRowsSeedAlone) {
  constexpr int64_t kLength = 200;
  const auto kept = [](const std::vector<int64_t>& seeds) {
    const int64_t rows = std::ssize(seeds);
    const auto q = tensors::zeros({rows * kLength, kLength}, at::kFloat, at::kCPU);
    const auto mask = Attending{rows, kLength}.mask(at::kCPU);
    const ops::Dropout dropout{0.25, tensors::from_values<int64_t>(seeds, at::kCPU)};
    const auto ratio =
        probabilities(q, {kLength, 1, 0, dropout}, mask) / probabilities(q, {kLength, 1}, mask);
    return ratio.masked_select(ratio.isfinite()).view({rows, -1});
  };
  const auto both = kept({7, 8});
  EXPECT_NEAR((both == 0).to(at::kDouble).mean().item<double>(), 0.25, 0.01);
  EXPECT_NEAR(both.max().item<double>(), 1 / 0.75, 1e-6);
  EXPECT_NEAR((both.sum(0) == 0).to(at::kDouble).mean().item<double>(), 0.25 * 0.25, 0.01);
  EXPECT_TRUE(kept({8})[0].equal(both[1]));
}

}  // namespace
}  // namespace ingot::test
