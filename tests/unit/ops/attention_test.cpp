#include <fmt/format.h>

#include "ops/fused_op.h"

namespace ingot::test {
namespace {

struct Sizes {
  int64_t rows;
  int64_t length;
  int64_t heads;
  int64_t kv_heads;
  int64_t head_dim;
};

/// Positions that restart about every `document` tokens, at seeded places; 0 for never.
at::Tensor positions(const Sizes& sizes, uint64_t document) {
  const Random random(1, "documents");
  std::vector<int32_t> values;
  for (int64_t token = 0; token < sizes.rows * sizes.length; ++token) {
    const bool restarts =
        token % sizes.length == 0 || (document > 0 && random.bits(token) % document == 0);
    values.push_back(restarts ? 0 : values.back() + 1);
  }
  return tensors::from_values<int32_t>(values, at::kCPU).view({sizes.rows, sizes.length});
}

/// Views with a wider stride, as the fused projection gives them.
Tensors sample_qkv(const Sizes& sizes, at::ScalarType type) {
  const int64_t q = sizes.heads * sizes.head_dim;
  const int64_t kv = sizes.kv_heads * sizes.head_dim;
  return normal({sizes.rows * sizes.length, q + 2 * kv}, 1, type).split_with_sizes({q, kv, kv}, 1);
}

TEST_P(FusedOp, AttentionMatchesItsReferenceUnderEveryMask) {
  // Less than a vector, ragged everywhere, exactly one tile, several tiles, several stages, and a
  // wide head.
  for (const Sizes sizes : {Sizes{8, 2, 1, 1, 2},
                            {3, 37, 6, 2, 10},
                            {2, 64, 2, 2, 32},
                            {1, 301, 3, 1, 64},
                            {1, 530, 12, 2, 4},
                            {1, 70, 1, 1, 136}}) {
    for (const auto& [document, window] :
         {std::pair{0, 0}, {9, 0}, {150, 0}, {0, 2}, {0, 100}, {60, 20}}) {
      SCOPED_TRACE(
          fmt::format("length {}, documents of {}, window {}", sizes.length, document, window));
      const ops::Mask mask{positions(sizes, document), window};
      const Call call = [&](const auto& ops, const auto& in, const auto& /*weights*/) -> Tensors {
        return {ops.attention({in[0], in[1], in[2]}, sizes.head_dim, 1 / std::sqrt(sizes.head_dim),
                              mask)};
      };
      expect_matches_reference(call, sample_qkv(sizes, type()), {});
    }
  }
}

TEST_P(FusedOp, AttentionIsStableWhenScoresAreHuge) {
  const Sizes sizes{1, 200, 1, 1, 16};
  const auto in = sample_qkv(sizes, type());
  const ops::Mask mask{positions(sizes, 0)};
  const auto got = ops::attention({in[0], in[1], in[2]}, 16, 1e4, mask);
  const auto want = ops::attention_reference({in[0], in[1], in[2]}, 16, 1e4, mask);
  EXPECT_TRUE(close(got, want, tolerance(type())));
}

TEST(AttentionReference, AveragesExactlyTheVisibleValues) {
  // With equal scores and one-hot values, each output row is the query's row of the mask, averaged.
  const auto zeros = tensors::zeros({5, 5}, at::kFloat, at::kCPU);
  const std::vector<int32_t> restarting{0, 1, 2, 0, 1};
  const ops::Mask mask{tensors::from_values<int32_t>(restarting, at::kCPU).view({1, 5}),
                       /*window=*/2};
  const auto out =
      ops::attention_reference({zeros, zeros, zeros.clone().fill_diagonal_(1)}, 5, 1, mask);
  const std::vector<float> want{2, 0, 0, 0, 0, /**/ 1, 1, 0,      0, 0, /**/ 0, 1, 1,
                                0, 0, 0, 0, 0, 2,      0, /**/ 0, 0, 0, 1,      1};
  EXPECT_TRUE((out * 2).flatten().equal(tensors::from_values<float>(want, at::kCPU)));
}

}  // namespace
}  // namespace ingot::test
