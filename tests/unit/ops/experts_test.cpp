#include <fmt/format.h>

#include <set>

#include "ops/dispatch.h"
#include "ops/fused_op.h"

namespace ingot::test {
namespace {

using ops::RouterOptions;
using ops::Scoring;

TEST_P(FusedOp, RoutingMatchesItsReference) {
  // Experts: less than a vector, ragged, in groups, and in groups of one.
  for (const auto& [experts, options] :
       {std::pair{3, RouterOptions{1}},
        {37, {5, Scoring::kSoftmax, /*normalizes=*/true}},
        {8, {8, Scoring::kSigmoid, /*normalizes=*/false, 0.5}},
        {36, {7, Scoring::kSigmoid, /*normalizes=*/true, 2.5, /*groups=*/6, /*top_groups=*/2}},
        {4, {2, Scoring::kSoftmax, /*normalizes=*/true, 1, /*groups=*/4, /*top_groups=*/3}}}) {
    for (const int64_t rows : {0, 1, 150}) {
      SCOPED_TRACE(fmt::format("{} rows, {} experts", rows, experts));
      expect_matches_reference(cases::route(rows, experts, options, experts % 2 == 0, type()));
    }
  }
}

TEST_P(FusedOp, RoutingBreaksTiesLowAndNeverLeavesTheBestGroups) {
  const auto x = sample({1, 4}, 1, type());
  const ops::Weight gate{x.new_zeros({6, 4})};
  const auto chosen = [&](const std::vector<float>& bias, const RouterOptions& options) {
    const auto choices =
        op_set().route(x, gate, tensors::from_values<float>(bias, device()), options).choices.cpu();
    const int64_t* first = choices.const_data_ptr<int64_t>();
    return std::vector(first, first + choices.numel());
  };
  EXPECT_EQ(chosen({0, 0, 1, 0, 0, 1}, {3}), (std::vector<int64_t>{2, 5, 0}));
  // The first group has the best expert, and the others tie for the best two. All are below 0.
  EXPECT_EQ(chosen({-1, -9, -4, -3, -3, -4}, {.active = 2, .groups = 3, .top_groups = 1}),
            (std::vector<int64_t>{3, 2}));
}

TEST_P(FusedOp, RoutingLetsNanThroughAndStillNamesExperts) {
  const auto x = sample({1, 4}, 1, type()).fill_(std::numeric_limits<float>::quiet_NaN());
  const auto routes = op_set().route(x, {sample({6, 4}, 2, type())}, {},
                                     {.active = 2, .groups = 3, .top_groups = 2});
  EXPECT_TRUE(routes.weights.isnan().all().item<bool>());
  EXPECT_TRUE((routes.choices >= 0).logical_and(routes.choices < 6).all().item<bool>());
  EXPECT_FALSE(routes.choices[0][0].equal(routes.choices[0][1]));
}

TEST_P(FusedOp, ExpertsMatchTheirReference) {
  // The last has experts of more than one block.
  for (const auto& [rows, count] : {std::pair{0, 3}, {1, 4}, {90, 20}, {1100, 3}}) {
    SCOPED_TRACE(fmt::format("{} rows, {} experts", rows, count));
    expect_matches_reference(cases::experts(rows, count, type()));
  }
  expect_matches_reference(
      cases::experts(50, 5, type(), {ops::Activation::kSigmoid, /*gated=*/false}));
}

TEST_P(FusedOp, ExpertsGiveTheSameBitsWhateverTheyKeep) {
  at::set_num_threads(3);
  const Tensors want = cases::experts(300, 9, type()).run(kernels(), device());
  const Tensors got =
      cases::experts(300, 9, type(), {.keep = ops::Keep::kNothing}).run(kernels(), device());
  for (size_t index = 0; index < want.size(); ++index) EXPECT_TRUE(got[index].equal(want[index]));
}

TEST_P(FusedOp, ExpertsWithoutATokenStillPassGradients) {
  const auto nan = sample({4, 4}, 1, type()).fill_(std::numeric_limits<float>::quiet_NaN());
  const ops::Projection untouchable{{nan, nan.new_zeros({4, 4}, at::kFloat)}};
  for (const ops::OpSet* set : {&op_set(), &ops::op_set(ops::Kernels::kReference, device())}) {
    const Tensors in{ops::leaf(sample({3, 4}, 2, type())),
                     ops::leaf(sample({3, 2}, 3, at::kFloat))};
    const auto out = set->experts(in[0], in[1].new_full({3, 2}, -1, at::kLong), in[1],
                                  {{untouchable, untouchable}}, {.gated = false});
    Tensors zeros = ops::backpropagate({out}, {out.new_ones(out.sizes())}, in);
    zeros.insert(zeros.end(), {out, untouchable.weight.grad});
    for (const auto& zero : zeros) EXPECT_EQ(zero.count_nonzero().item<int64_t>(), 0);
  }
}

TEST(Dispatch, GivesACpuFewShapesOfProductAndOneSizeOfMemory) {
  constexpr int64_t kTokens = 1300;
  const auto tokens = tensors::indices(kTokens, at::kCPU).unsqueeze(1);
  std::set<int64_t> sizes;
  std::set<int64_t> rooms;
  for (int64_t share = 0; share <= kTokens; share += 3) {
    const ops::Dispatch dispatch((tokens < share).to(at::kLong), 2);
    std::array<std::vector<int64_t>, 2> counts;
    dispatch.for_each_block(
        [&](const auto& block) { counts[block.expert].push_back(block.count); });
    for (const auto& own : counts) sizes.insert(own.begin(), own.end());
    rooms.insert(dispatch.room(tokens, 1).numel());
  }
  EXPECT_LE(sizes.size(), 32);
  EXPECT_EQ(rooms.size(), 1);
}

}  // namespace
}  // namespace ingot::test
