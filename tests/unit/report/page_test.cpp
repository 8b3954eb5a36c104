#include <fmt/format.h>

#include <algorithm>

#include "report/fake_run.h"
#include "report/history.h"
#include "report/write_report.h"

namespace ingot::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Json data_of(const FakeRun& run) {
  return page_data(report::write_report({run.folder}, std::nullopt))["runs"][0];
}

std::vector<double> rows(const Json& run, const char* metric) {
  return run["series"][metric]["rows"];
}

TEST(Series, StaysBoundedAndKeepsTheMeanAndEverySpikeWithItsStep) {
  report::Series series(64);
  constexpr int64_t kSteps = 1'000'000;
  for (int64_t step = 1; step <= kSteps; ++step) {
    series.add({step, step == 123'457 ? 90.0 : step == 999'999 ? -86.0 : 2.0});
  }
  const auto& buckets = series.buckets();
  EXPECT_GT(buckets.size(), 32);
  EXPECT_LE(buckets.size(), 64);
  double sum = 0;
  int64_t count = 0;
  for (const auto& bucket : buckets) {
    sum += bucket.mean * static_cast<double>(bucket.count);
    count += bucket.count;
  }
  EXPECT_EQ(count, kSteps);
  EXPECT_NEAR(sum / kSteps, 2, 1e-12);
  const auto high = std::ranges::max(buckets, {}, [](auto& each) { return each.high.value; }).high;
  EXPECT_EQ(high.step, 123'457);
  EXPECT_EQ(high.value, 90);
  EXPECT_EQ(buckets.back().low.step, 999'999);
}

TEST(History, ReadsEachLineOnceHoweverItArrives) {
  const FakeRun run;
  report::History history(run);
  EXPECT_FALSE(history.update());
  for (const char byte : std::string("{\"step\":1,\"loss\":5}\n{\"step\":2,\"loss\":4.25}\n")) {
    run.append({&byte, 1});
    EXPECT_EQ(history.update(), byte == '}');
  }
  // What has been read is not looked at again.
  run.scratch.write("metrics.jsonl", std::string(fs::file_size(run.metrics()), 'x'));
  run.append("{\"step\":3,\"loss\":4}\n");
  history.update();
  std::vector<double> losses;
  for (const auto& bucket : history.series().at("loss").buckets()) losses.push_back(bucket.mean);
  EXPECT_THAT(losses, ElementsAre(5, 4.25, 4));
}

TEST(Page, TakesNullsLateFieldsAndBrokenLines) {
  const FakeRun run;
  run.append(
      "\xEF\xBB\xBF{\"step\":1,\"loss\":5,\"grad_norm\":null,\"note\":\"text\"}\r\n"
      "\n[1]\n{\"loss\":9}\n{\"step\":1,\"loss\":9}\nnot JSON\n"
      "{\"step\":2,\"loss\":null,\"weight_rms/a.b\":0.5,\"tasks\":{\"piqa\":0.75}}\n"
      "{\"step\":3,\"loss\":3}\n{\"step\":4,\"loss\":2");
  const Json data = data_of(run);
  EXPECT_THAT(rows(data, "loss"), ElementsAre(1, 5, 3, 3));
  EXPECT_THAT(rows(data, "weight_rms/a.b"), ElementsAre(2, 0.5));
  EXPECT_THAT(rows(data, "tasks/piqa"), ElementsAre(2, 0.75));
  EXPECT_EQ(data["series"].size(), 3);
}

TEST(Page, ShowsARunWithNoStepYet) {
  const FakeRun run;
  run.scratch.write("config.yaml", "train: {steps: 7}\noptim: {betas: [0.9, 0.95]}\n");
  const Json data = data_of(run);
  EXPECT_EQ(data["config"], Json({{"train.steps", "7"}, {"optim.betas", "[0.9, 0.95]"}}));
  EXPECT_EQ(data["series"], Json::object());
}

TEST(Page, DerivesTimeAndFlopsForAnOlderRunAndGoesOnFromThem) {
  const FakeRun run;
  run.scratch.write("config.yaml",
                    "model: {vocab_size: 10, hidden_size: 4, intermediate_size: 8, head_dim: 2,\n"
                    "  num_hidden_layers: 3, num_attention_heads: 2, num_key_value_heads: 1}\n"
                    "train: {seq_len: 5}\n");
  run.append(R"({"step":1,"tokens":10,"tokens_per_second":5}
                {"step":3,"tokens":30,"tokens_per_second":4}
                {"step":4,"tokens":40,"tokens_per_second":1,"seconds":1,"flops":142080}
                {"step":5,"tokens":50,"tokens_per_second":1,"seconds":9,"flops":177600})");
  const Json data = data_of(run);
  EXPECT_THAT(rows(data, "seconds"), ElementsAre(1, 2, 3, 7, 4, 8, 5, 16));
  // 6 × (3 × 144 + 40) + 12 × 3 × 4 × 5 = 3552 a token.
  EXPECT_THAT(rows(data, "flops"), ElementsAre(1, 35520, 3, 106560, 4, 142080, 5, 177600));
}

TEST(Page, DoesNotGrowWithTheRun) {
  const FakeRun run;
  std::string lines;
  for (int step = 1; step <= 50'000; ++step) {
    lines += fmt::format("{{\"step\":{},\"loss\":{}}}\n", step, step == 31'337 ? 77.5 : 2);
  }
  run.append(lines);
  const auto loss = rows(data_of(run), "loss");
  EXPECT_LE(loss.size(), 6 * 4096);
  const auto spike = std::ranges::find(loss, 77.5) - loss.begin();
  ASSERT_LT(spike, std::ssize(loss));
  EXPECT_EQ(loss[spike - 5] + loss[spike - 1], 31'337);
}

TEST(Page, KeepsNamesAndValuesAsText) {
  const Scratch scratch;
  const std::string nasty = "<!--<script></script><img src=x>{{page.js}}";
  const fs::path folder = "<img src=x>\xff";
  scratch.write(folder / "config.yaml", json_line({{"note", nasty}}));
  scratch.write(folder / "metrics.jsonl", json_line({{"step", 1}, {nasty, 2}}));
  const auto page = report::write_report({scratch.path() / folder}, std::nullopt);
  EXPECT_THAT(read_file(page), Not(HasSubstr("<img")));
  const Json data = page_data(page)["runs"][0];
  EXPECT_EQ(data["config"]["note"], nasty);
  EXPECT_TRUE(data["series"].contains(nasty));
  EXPECT_THAT(data["path"].get<std::string>(), HasSubstr("<img src=x>"));
}

TEST(Page, OverlaysEachRunOnceAndPassesOverAnEarlierPage) {
  const Scratch scratch;
  const auto a = scratch.write("a/metrics.jsonl", "").parent_path();
  const auto b = scratch.write("b/metrics.jsonl", "").parent_path();
  const auto page = report::write_report({a, b}, scratch.path());
  EXPECT_EQ(page, scratch.path() / "report.html");
  EXPECT_EQ(page_data(report::write_report({a, b, a / ".", page}, page))["runs"].size(), 2);
}

TEST(Page, RefusesWhatIsNoRunAndOverwritesOnlyAPage) {
  const FakeRun run;
  const auto write = [&](const fs::path& folder, const fs::path& out) {
    return [=] { report::write_report({folder}, out); };
  };
  EXPECT_THAT(write(run.folder, run.page()), refuses("not a run"));
  EXPECT_THAT(write(run.folder / "typo", run.page()), refuses("typo", "no such folder"));
  run.append("{\"step\":1}\n");
  EXPECT_THAT(write(run.folder, run.metrics()), refuses("metrics.jsonl", "not a report"));
  EXPECT_THAT(write(run.folder, run.metrics() / "page.html"), refuses("metrics.jsonl"));
  EXPECT_EQ(read_file(run.metrics()), "{\"step\":1}\n");
}

}  // namespace
}  // namespace ingot::test
