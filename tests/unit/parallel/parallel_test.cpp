// What needs no second process. tests/cli/test_ranks.py has the rest.
#include "optim/trained.h"
#include "parallel/host/launch.h"
#include "parallel/parallel_config.h"
#include "parallel/preflight.h"

namespace ingot::test {
namespace {

parallel::Mesh mesh_of(const std::string& keys, int64_t ranks) {
  return parsed<parallel::ParallelConfig>(keys).mesh(ranks);
}

TEST(Mesh, OneDegreeFollowsFromTheOther) {
  EXPECT_EQ(mesh_of("", 6), (parallel::Mesh{6, 1}));
  EXPECT_EQ(mesh_of("shard=2", 6), (parallel::Mesh{3, 2}));
  EXPECT_EQ(mesh_of("replicate=2; shard=auto", 6), (parallel::Mesh{2, 3}));
}

TEST(Mesh, AnyOtherIsRefusedWithTheArithmetic) {
  EXPECT_THAT([] { mesh_of("shard=4", 6); },
              refuses("parallel.shard", "multiple of 4", "6 ranks", "1, 2, 3, 6"));
  EXPECT_THAT([] { mesh_of("shard=2", 1); }, refuses("--ranks 2"));
  EXPECT_THAT([] { mesh_of("replicate=2; shard=2", 8); }, refuses("2 x shard 2 = 4", "8 ranks"));
  EXPECT_THAT([] { mesh_of("shard=auto", 2); }, refuses("only one"));
  EXPECT_THAT([] { mesh_of("tensor=4", 6); }, refuses("parallel.tensor", "1, 2, 3, 6"));
  EXPECT_THAT([] { mesh_of("tensor=2; expert=4", 4); },
              refuses("parallel.expert", "shard 1 = 2", "one of 1, 2,", "multiple of 8 ranks"));
  EXPECT_THAT([] { mesh_of("shard=3; expert=2", 6); }, refuses("neither", "one of 1, 3, 6"));
}

TEST(Mesh, TensorGroupsAreNeighboursAndSoAreTheDataRanksOfAnExpertGroup) {
  const auto mesh = mesh_of("shard=4; tensor=2; expert=2", 16);
  EXPECT_EQ(mesh, (parallel::Mesh{2, 4, 2, 2}));
  for (const auto& [rank, place] : {std::pair<int64_t, parallel::Place>{1, {.part = 1}},
                                    {2, {.member = 1}},
                                    {4, {.piece = 1}},
                                    {8, {.replica = 1}}}) {
    EXPECT_EQ(mesh.place(rank), place);
  }
}

TEST(Cuts, CoverEverythingAndMayLeaveARankWithNothing) {
  EXPECT_THAT(parallel::even_cuts(40, 4), testing::ElementsAre(0, 16, 32, 40, 40));
  EXPECT_THAT(parallel::cuts_within({0, 16, 32, 40}, 20, 15), testing::ElementsAre(0, 0, 12, 15));
}

TEST(Launch, RankZeroIsOnTheFirstHostOfSlurmsList) {
  EXPECT_EQ(parallel::first_host("gpu7"), "gpu7");
  EXPECT_EQ(parallel::first_host("a1,b[2-3]"), "a1");
  EXPECT_EQ(parallel::first_host("node[08-11,20],other"), "node08");
  EXPECT_EQ(parallel::first_host("r[3,5]-n[01-04].ib"), "r3-n01.ib");
}

/// Claims to have a second member, and exchanges nothing.
struct DeafGroup : parallel::Group {
  int64_t size() const override { return 2; }
};

TEST(Preflight, AWrongValueNamesTheCollective) {
  const parallel::Preflight preflight{.samples = {at::empty({0})}, .spare_bytes = 30'000};
  parallel::Group alone;
  EXPECT_EQ(parallel::run_preflight(alone, preflight).size(), 6);
  DeafGroup deaf;
  EXPECT_THAT([&] { parallel::run_preflight(deaf, preflight); },
              testing::ThrowsMessage<std::runtime_error>(
                  testing::HasSubstr("all-reduce of 1024 bytes of fp32")));
}

}  // namespace
}  // namespace ingot::test
