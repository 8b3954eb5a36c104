#include "report/monitor.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "report/fake_run.h"

namespace ingot::test {
namespace {

using report::LoggerConfig;
using report::Monitor;
using testing::AllOf;
using testing::HasSubstr;

bool holds(const fs::path& file, std::string_view text) {
  return fs::exists(file) && read_file(file) == text;
}

/// What a monitor says on stderr, from its start to its end.
std::string warnings_of(
    const FakeRun& run, const LoggerConfig& config,
    const std::function<void(Monitor&)>& meanwhile = [](Monitor&) {}) {
  testing::internal::CaptureStderr();
  {
    Monitor monitor(config, run.folder, /*start_step=*/0, Json::object());
    meanwhile(monitor);
  }
  return testing::internal::GetCapturedStderr();
}

/// A config whose Python is a shell script.
LoggerConfig with_client(const FakeRun& run, const std::string& script) {
  const auto path = run.scratch.write("client", "#!/bin/sh\ncd \"${0%/*}\"\n" + script);
  fs::permissions(path, fs::perms::owner_all);
  return {.report = false, .wandb = report::WandbConfig{.python = path}};
}

TEST(CsvLogger, GainsColumnsThatAppearLate) {
  const FakeRun run;
  const auto logger = report::make_csv_logger(run);
  logger->update();
  EXPECT_EQ(read_file(run.csv()), "step\n");
  run.append("{\"step\":1,\"loss\":0.30000000000000004,\"tokens\":15000000000000}\n");
  logger->update();
  run.append("{\"tokens\":7,\"step\":2,\"loss\":null}\n{\"step\":3,\"lo");
  logger->update();
  EXPECT_EQ(read_file(run.csv()), "step,loss,tokens\n1,0.30000000000000004,15000000000000\n2,,7\n");
  run.append("ss\":-1e-9,\"a/b\":2}\n");
  logger->finish(/*complete=*/true);
  EXPECT_EQ(read_file(run.csv()),
            "step,loss,tokens,a/b\n1,0.30000000000000004,15000000000000,\n2,,7,\n3,-1e-09,,2\n");
}

TEST(CsvLogger, KeepsTextAsText) {
  const FakeRun run;
  run.append(json_line({{"step", 1}, {"=a,b", "say \"hi\"\n"}, {"@x", "-1+2"}, {"l", {1, 2}}}));
  report::make_csv_logger(run)->update();
  EXPECT_EQ(read_file(run.csv()), "step,\"'=a,b\",'@x,l\n1,\"say \"\"hi\"\"\n\",'-1+2,\"[1,2]\"\n");
}

TEST(Monitor, FollowsTheRunAndTakesItsLastLines) {
  const FakeRun run;
  run.append("{\"step\":1,\"loss\":5}\n");
  const auto warnings = warnings_of(run, {.csv = true}, [&](Monitor& monitor) {
    ASSERT_TRUE(eventually([&] { return fs::exists(run.page()) && fs::exists(run.csv()); }));
    EXPECT_EQ(page_data(run.page())["live"], true);
    run.append("{\"step\":2,\"loss\":4}\n");
    EXPECT_TRUE(eventually([&] { return holds(run.csv(), "step,loss\n1,5\n2,4\n"); }));
    run.append("{\"step\":3,\"loss\":3}\n");
    monitor.finish(/*complete=*/true);
  });
  EXPECT_EQ(warnings, "");
  EXPECT_EQ(read_file(run.csv()), "step,loss\n1,5\n2,4\n3,3\n");
  const Json data = page_data(run.page());
  EXPECT_EQ(data["live"], false);
  EXPECT_EQ(data["runs"][0]["series"]["loss"]["last"], Json({3, 3}));
}

TEST(Monitor, DropsTheStepsThatAResumeCutAndRemovesItsLogsOnRequest) {
  const FakeRun run;
  const LoggerConfig all{.csv = true, .tensorboard = true};
  run.append("{\"step\":1,\"loss\":5}\n{\"step\":2,\"loss\":4,\"late\":1}\n");
  EXPECT_EQ(warnings_of(run, all), "");
  run.scratch.write("metrics.jsonl", "{\"step\":1,\"loss\":5}\n");
  EXPECT_EQ(warnings_of(run, all), "");
  EXPECT_EQ(read_file(run.csv()), "step,loss\n1,5\n");
  const auto has_events = [](const fs::directory_entry& file) { return file.file_size() > 0; };
  EXPECT_EQ(std::ranges::count_if(fs::directory_iterator(run.tensorboard()), has_events), 1);

  report::remove_logs(run.folder);
  EXPECT_EQ(std::ranges::distance(fs::directory_iterator(run.folder)), 1);
  EXPECT_TRUE(fs::exists(run.metrics()));
}

TEST(Monitor, WarnsOnceOfALoggerThatFailsAndKeepsTheOthers) {
  const FakeRun run;
  run.append("{\"step\":1}\n");
  run.scratch.write("tensorboard", "a file in the folder's way");
  const auto warnings = warnings_of(run, {.csv = true, .tensorboard = true}, [&](Monitor&) {
    EXPECT_TRUE(eventually([&] { return fs::exists(run.page()); }));
  });
  EXPECT_THAT(warnings, HasSubstr("log.tensorboard failed"));
  EXPECT_EQ(std::ranges::count(warnings, '\n'), 1);
  EXPECT_EQ(read_file(run.csv()), "step\n1\n");
}

TEST(Monitor, LeavesALoggerThatHangsInAWrite) {
  const FakeRun run;
  // Opening a pipe that nobody reads blocks, as a dead file server does.
  ASSERT_EQ(::mkfifo((run.csv() += StagedFolder::kSuffix).c_str(), 0600), 0);
  EXPECT_THAT(warnings_of(run, {.csv = true, .timeout = 0.01},
                          [&](Monitor&) { eventually([&] { return fs::exists(run.page()); }); }),
              HasSubstr("log.csv: not finished within log.timeout"));
}

TEST(Wandb, SaysHowToFixAMissingPython) {
  const FakeRun run;
  EXPECT_THAT(warnings_of(run, {.wandb = report::WandbConfig{.python = run.folder / "absent"}}),
              AllOf(HasSubstr("cannot run"), HasSubstr("fix: set log.wandb.python")));
}

TEST(Wandb, PointsToTheLogOfAClientThatCrashes) {
  const FakeRun run;
  EXPECT_THAT(warnings_of(run, with_client(run, "echo oops >&2; exit 3")), HasSubstr("ingot.log"));
  EXPECT_THAT(read_file(run.wandb() / "ingot.log"), HasSubstr("oops"));
}

TEST(Wandb, KillsAClientThatHangsWhichHadNeitherTheLockNorTheTerminal) {
  const FakeRun run;
  std::optional<FileLock> lock(std::in_place, run.folder / "lock");
  auto config = with_client(run, "echo $$ > new; mv new pid; exec sleep 100");
  config.timeout = 0.01;
  pid_t client = 0;
  const auto warnings = warnings_of(run, config, [&](Monitor& monitor) {
    ASSERT_TRUE(eventually([&] { return fs::exists(run.folder / "pid"); }));
    client = std::stoi(read_file(run.folder / "pid"));
    EXPECT_NE(::getsid(client), ::getsid(0));
    lock.reset();
    EXPECT_EQ(FileLock(run.folder / "lock").state(), FileLock::State::kHeld);
    // Far more than the socket holds.
    for (int step = 0; step < 10'000; ++step) monitor.checkpoint_saved(run.folder, step);
  });
  EXPECT_THAT(warnings, HasSubstr("log.timeout"));
  EXPECT_TRUE(eventually([&] { return ::kill(client, 0) != 0; }));
}

}  // namespace
}  // namespace ingot::test
