#include "sweep/summary.h"

#include <fmt/format.h>

#include "support/scratch.h"
#include "sweep/tables.h"

namespace ingot::sweep {
namespace {

using testing::HasSubstr;

/// A sweep whose runs validate twice: at 6 after 100 tokens, and at their final loss after 200.
struct MadeUpSweep {
  /// `losses` are in the order of the cells. A run with 0 has diverged.
  MadeUpSweep(const GridOptions& options, const std::vector<double>& losses)
      : grid(make_grid(options)) {
    for (const Cell& cell : grid.cells) {
      const double loss = losses.at(runs.size());
      Run& run = runs.emplace_back(Run{.cell = cell, .folder = scratch.path() / cell.name});
      run.facts = {.valid_tokens = "ids", .valid_text = "text", .steps = 2};
      run.facts.seed = values_of(cell.choices).value("seed", 0);
      run.record.status = loss == 0 ? Status::kDiverged : Status::kComplete;
      if (loss == 0) {
        run.record.error = "not finite";
        continue;
      }
      scratch.write(fs::path(cell.name) / "metrics.jsonl", line(1, 6) + line(2, loss));
    }
  }

  static std::string line(int step, double loss) {
    return json_line({{"step", step},
                      {"tokens", 100 * step},
                      {"seconds", step},
                      {"loss", loss + 1},
                      {"valid_loss", loss},
                      {"valid_bits_per_byte", loss / 2}});
  }

  Json summary() const { return summarize(grid, runs, Yardstick(grid, runs)); }

  test::Scratch scratch;
  Grid grid;
  std::vector<Run> runs;
};

TEST(Summary, SeedsArePairedAndALostOneIsReportedAndWithholdsTheVerdict) {
  const MadeUpSweep sweep({.varied = {"k=base,good,bad,same,shaky,dead", "seed=0,1,2"}},
                          {3, 2.0, 3.5, 3.1, 2, 0, 4, 3.1, 4.4, 3.9, 0, 0, 5, 3.9, 5.6, 5, 3, 0});
  const Json summary = sweep.summary();
  const Json& settings = summary["settings"];
  std::vector<std::string> verdicts;
  for (const Json& setting : settings) verdicts.push_back(setting["verdict"]);
  EXPECT_THAT(verdicts, testing::ElementsAre("baseline", "better", "worse", "unclear", "incomplete",
                                             "no result"));
  EXPECT_EQ(settings[0]["std"], 1);
  EXPECT_EQ(settings[0]["tokens_to_baseline"], 200);
  EXPECT_EQ(settings[1]["test"], "paired");
  EXPECT_NEAR(settings[1]["ci_high"].get<double>(), -1 + 4.302653 * 0.1 / std::sqrt(3), 1e-6);
  EXPECT_EQ(settings[1]["tokens_to_baseline"], 167);
  EXPECT_EQ(settings[2]["reached_baseline"], false);
  EXPECT_EQ(settings[4]["test"], "welch");
  EXPECT_EQ(settings[4]["seeds"], Json({0, 2}));
  EXPECT_TRUE(settings[5]["mean"].is_null() && settings[5]["difference"].is_null());
  EXPECT_EQ(summary["warnings"].size(), 4U);
  EXPECT_THAT(summary_text(summary), testing::AllOf(HasSubstr("2, 1 diverged"), HasSubstr("never"),
                                                    HasSubstr("4.0000 ± 1.0000")));
}

TEST(Summary, TuningPrefersAValueThatLostNoSeedAndWarnsAtTheEdgeOfTheNumbers) {
  const MadeUpSweep sweep({.varied = {"k=a,b", "seed=0,1"}, .tuned = {"lr=2,3,1"}},
                          {4, 1, 5, 4, 3, 5, 4.2, 0, 5.2, 4.2, 3.3, 5.2});
  const Json summary = sweep.summary();
  EXPECT_EQ(summary["settings"][0]["tuned"]["lr"], 2);
  EXPECT_EQ(summary["settings"][0]["at_edge"], false);
  EXPECT_EQ(summary["settings"][1]["at_edge"], true);
  EXPECT_NEAR(summary["settings"][1]["difference"].get<double>(), -0.95, 1e-12);
  EXPECT_THAT(summary["warnings"].dump(), HasSubstr("best lr of k=b is 3, the highest"));
}

TEST(Summary, ATargetThatIsPassedBeforeTheFirstValidationGivesABoundAndAWarning) {
  const Json summary = MadeUpSweep({.varied = {"k=a,b"}}, {7, 3}).summary();
  EXPECT_EQ(summary["settings"][1]["tokens_to_baseline"], 100);
  EXPECT_THAT(summary["warnings"].dump(), HasSubstr("k=b is below the baseline's loss"));
}

TEST(Summary, OnlyLossesOnTheSameDataAreCompared) {
  MadeUpSweep sweep({.varied = {"k=a,b"}}, {4, 3});
  const auto difference = [&] { return sweep.summary()["settings"][1]["difference"]; };
  EXPECT_EQ(difference(), -1);
  EXPECT_EQ(sweep.summary()["settings"][1]["verdict"], "too few seeds");
  sweep.runs[0].facts.tokens = 100;
  sweep.runs[1].facts.tokens = 400;
  EXPECT_THAT(sweep.summary()["warnings"].dump(), HasSubstr("tokens, from 100 to 400"));
  sweep.runs[1].facts.valid_tokens = "other ids";
  EXPECT_EQ(sweep.summary()["metric"], "valid_bits_per_byte");
  EXPECT_EQ(difference(), -0.5);
  sweep.runs[1].facts.valid_text = "other text";
  EXPECT_TRUE(difference().is_null());
  EXPECT_EQ(sweep.summary()["settings"][1]["verdict"], "not comparable");
  for (auto& run : sweep.runs) run.facts = {.steps = 2};
  EXPECT_EQ(sweep.summary()["baseline_loss"], 5);

  MadeUpSweep tuned({.tuned = {"k=a,b"}}, {4, 3});
  tuned.runs[1].facts = {};
  EXPECT_THAT([&] { tuned.summary(); }, test::refuses("--tune", "different data"));
}

TEST(Summary, TheCsvKeepsTextFromBecomingAFormulaAndNumbersAsNumbers) {
  const MadeUpSweep sweep({.varied = {"k=-1,'=A1,\"'"}}, {4, 3});
  const std::string csv = summary_csv(sweep.summary());
  EXPECT_THAT(csv, testing::StartsWith("name,arm,k,baseline,"));
  EXPECT_THAT(csv, testing::AllOf(HasSubstr("\nk=-1,,-1,true,"), HasSubstr(R"(,"'=A1,""",false,)"),
                                  HasSubstr(",-1.0,")));
}

}  // namespace
}  // namespace ingot::sweep
