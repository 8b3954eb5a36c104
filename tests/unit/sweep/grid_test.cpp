#include "sweep/grid.h"

#include <set>

#include "support/scratch.h"
#include "support/variable.h"
#include "sweep/slots.h"

namespace ingot::sweep {
namespace {

using test::refuses;
using testing::ElementsAre;

std::vector<std::string> names_in(const Grid& grid) {
  std::vector<std::string> names;
  names.reserve(grid.cells.size());
  for (const Cell& cell : grid.cells) names.push_back(cell.name);
  return names;
}

TEST(Grid, OnlyCommasOutsideQuotesAndBracketsSeparateValues) {
  EXPECT_THAT(split_values("[0.9,0.95], [0.9,0.99]"), ElementsAre("[0.9,0.95]", "[0.9,0.99]"));
  EXPECT_THAT(split_values(R"("a,\"b,",'c'',d',e)"), ElementsAre(R"("a,\"b,")", "'c'',d'", "e"));
  EXPECT_THAT(split_values("[{match: 'q],k', lr: 1}],[it's],null"),
              ElementsAre("[{match: 'q],k', lr: 1}]", "[it's]", "null"));
  EXPECT_THAT(split_values("a/it's[.txt,b/c.txt"), ElementsAre("a/it's[.txt", "b/c.txt"));
}

TEST(Grid, EachFileIsAnArmAndOneSeedIsFinishedBeforeTheNext) {
  const Grid grid = make_grid({.arguments = {"x=1", "in/a.yaml", "llama3.2-1b", "y=2"},
                               .common = {"base.yaml"},
                               .varied = {"seed=0,1"},
                               .tuned = {"optim.lr=1e-3"}});
  EXPECT_THAT(names_in(grid),
              ElementsAre("a,optim.lr=1e-3,seed=0", "llama3.2-1b,optim.lr=1e-3,seed=0",
                          "a,optim.lr=1e-3,seed=1", "llama3.2-1b,optim.lr=1e-3,seed=1"));
  EXPECT_THAT(grid.cells[3].arguments,
              ElementsAre("base.yaml", "x=1", "llama3.2-1b", "y=2", "optim.lr=1e-3", "seed=1"));
  EXPECT_EQ(make_grid({.arguments = {"old/run.yaml", "new/run.yaml"}}).settings[1].name,
            "new/run.yaml");
}

TEST(Grid, FolderNamesAreSafeAndDistinctAndHoldNoSecret) {
  const std::string tail(300, 'x');
  const Grid grid = make_grid({.arguments = {"..yaml", "-a.yaml"},
                               .varied = {"k=../a,.._a,a/b,a_b,'a b',ü,a.log,a.partial,1" + tail +
                                          ",2" + tail + ",https://me:secret@host/a"}});
  const auto names = names_in(grid);
  EXPECT_EQ(std::set(names.begin(), names.end()).size(), 22U);
  for (const auto& name : names) {
    EXPECT_THAT(name, testing::MatchesRegex("[_a-z][-+=,._a-z0-9]{1,140}"));
    EXPECT_FALSE(name.ends_with(".log") || name.ends_with(".partial")) << name;
  }
  for (const Cell& cell : grid.cells) {
    EXPECT_EQ((cell.name + values_of(cell.choices).dump()).find("secret"), std::string::npos);
  }
}

TEST(Grid, TheBaselineIsTheFirstSettingThatFitsAllThatIsSaidOfIt) {
  const auto baseline = [](std::vector<std::string> words) {
    const Grid grid = make_grid({.arguments = {"in/a.yaml", "b.yaml"},
                                 .varied = {"lr=1e-3,1e-2", "betas=[1,2],[1,3]", "seed=0,1"},
                                 .baseline = std::move(words)});
    return grid.settings[grid.baseline].name;
  };
  EXPECT_EQ(baseline({}), "a lr=1e-3 betas=[1,2]");
  EXPECT_EQ(baseline({"b.yaml"}), "b lr=1e-3 betas=[1,2]");
  EXPECT_EQ(baseline({"lr=0.01", "b"}), "b lr=1e-2 betas=[1,2]");
  EXPECT_EQ(baseline({"betas=[1,3],1e-2"}), "a lr=1e-2 betas=[1,3]");
  EXPECT_EQ(baseline({"b lr=1e-2 betas=[1,3]"}), "b lr=1e-2 betas=[1,3]");
  for (const char* word : {"c.yaml", "seed=0", "a,b", "", "[1"})
    EXPECT_THAT([&] { baseline({word}); }, refuses("--baseline", "a lr=1e-3"));
}

TEST(Grid, OptionsThatMakeNoGridAreRefused) {
  const auto with = [](GridOptions options) {
    return [options = std::move(options)] { make_grid(options); };
  };
  EXPECT_THAT(with({.varied = {"seed"}}), refuses("--vary", "not a key with values"));
  EXPECT_THAT(with({.varied = {"seed=0,1,"}}), refuses("seed", "empty"));
  EXPECT_THAT(with({.varied = {"lr=1e-3,0.001"}}), refuses("0.001 is given twice"));
  EXPECT_THAT(with({.varied = {"betas=[1,2],[1"}}), refuses("betas", "not valid YAML"));
  EXPECT_THAT(with({.varied = {"betas=[1,2][1,3]"}}), refuses("betas", "not valid YAML"));
  EXPECT_THAT(with({.varied = {"lr=1"}, .tuned = {"lr=2"}}), refuses("--tune", "twice"));
  EXPECT_THAT(with({.tuned = {"seed=0,1"}}), refuses("luckiest"));
  EXPECT_THAT(with({.varied = {"out=a,b"}}), refuses("out"));
  EXPECT_THAT(with({.arguments = {"out=a"}}), refuses("--out"));
  EXPECT_THAT(with({.arguments = {"a.yaml", "a.yaml"}}), refuses("named twice"));
  GridOptions huge;
  for (char key = 'a'; key <= 'z'; ++key) huge.varied.push_back(key + std::string("=1,2,3,4,5,6"));
  EXPECT_THAT(with(huge), refuses("keep it to 10000"));
}

TEST(Slots, EachJobHasItsOwnGpusAmongTheVisibleOnes) {
  const test::Variable visible("CUDA_VISIBLE_DEVICES", "7,GPU-ab,2,3,0");
  const auto slots = share_machine({.jobs = 3, .ranks = 2, .gpus = 5}, 16);
  ASSERT_EQ(slots.size(), 2U);
  EXPECT_EQ(slots[0].at("CUDA_VISIBLE_DEVICES"), "7,GPU-ab");
  EXPECT_EQ(slots[1].at("CUDA_VISIBLE_DEVICES"), "2,3");
  EXPECT_THAT(share_machine({.jobs = 2, .ranks = 4, .gpus = 2}, 16), ElementsAre(Variables()));
}

TEST(Slots, JobsShareOutTheCoresUnlessTheUserHasSetTheThreads) {
  const test::Variable threads("OMP_NUM_THREADS", "3");
  EXPECT_FALSE(share_machine({.jobs = 3}, 16).at(2).contains("OMP_NUM_THREADS"));
  ::unsetenv("OMP_NUM_THREADS");
  EXPECT_EQ(share_machine({.jobs = 3, .ranks = 2}, 16).at(2).at("OMP_NUM_THREADS"), "2");
  EXPECT_EQ(share_machine({.jobs = 3}, 2).at(2).at("OMP_NUM_THREADS"), "1");
}

}  // namespace
}  // namespace ingot::sweep
