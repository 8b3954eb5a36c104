#include "cli/sweep.h"

#include <utility>

#include "cli/run_command.h"
#include "train/sweep_facts.h"

namespace ingot::cli {
namespace {

ExitStatus status_of(sweep::Outcome outcome) {
  if (outcome == sweep::Outcome::kStopped) return kStopped;
  return outcome == sweep::Outcome::kDone ? kDone : kFailed;
}

class Sweep final : public RunCommand {
 public:
  std::string summary() const override {
    return "Train a grid of runs, and compare their settings. Each run file is an arm.";
  }

  std::vector<Option> options() override {
    sweep::GridOptions& grid = options_.grid;
    return {
        {"--vary", "Train with each of these values. Results are averaged over those of `seed`.",
         &grid.varied, "KEY=V1,V2"},
        {"--tune", "Try each of these values, and compare each setting at its own best.",
         &grid.tuned, "KEY=V1,V2"},
        {"--baseline", "An arm, or KEY=VALUE of a varied key. Default: the first of each.",
         &grid.baseline, "SETTING"},
        {"--common", "A run file that lies beneath every arm. May be repeated.", &grid.common,
         "FILE"},
        {"--out", "The sweep's folder. If it holds one already, that goes on.", &out_, "DIR"},
        {"--jobs", "Train this many runs at once, each on its own GPUs or share of the cores.",
         &jobs_, "N"},
        ranks_.option("The ranks of each run. Default: as many as its `parallel` keys ask for."),
        {"--retry", "Go on with runs that have failed twice.", &options_.runner.retry},
        {"--replace-changed",
         "Delete the runs whose keys or data have changed, and make them anew.", &replace_changed_},
        {"--restart", "Delete all runs of this grid, and make them anew.", &restart_},
    };
  }

  void take_arguments(std::vector<std::string>& arguments) override {
    options_.grid.arguments = std::exchange(arguments, {});
  }

  ExitStatus run(const config::Settings& /*settings*/) override {
    if (out_.value_or("").empty()) {
      throw InputError(
          {.place = "--out", .cause = "it is missing", .fix = "name a folder for the sweep"});
    }
    refuse_pipes();
    options_.out = config::expand_home(*out_);
    options_.runner.program = program_name();
    read_flag("--jobs", jobs_, options_.runner.jobs, [](config::Key& key) { key.at_least(1); });
    if (replace_changed_) options_.renewal = sweep::Renewal::kChanged;
    if (restart_) options_.renewal = sweep::Renewal::kAll;
    const auto planner = [ranks = ranks_.count()](const config::Settings& settings) {
      return train::facts_for_training(settings, ranks);
    };
    return status_of(sweep::run_sweep(options_, planner));
  }

 private:
  sweep::SweepOptions options_;
  std::optional<std::string> out_;
  std::optional<std::string> jobs_;
  Ranks ranks_;
  bool replace_changed_ = false;
  bool restart_ = false;
};

}  // namespace

ExitStatus bench_each(sweep::TimingOptions options, const Ranks& ranks) {
  refuse_pipes();
  options.program = program_name();
  const auto planner = [count = ranks.count()](const config::Settings& settings) {
    return train::facts_for_timing(settings, count);
  };
  return status_of(sweep::time_mixes(options, planner));
}

std::unique_ptr<Command> sweep_command() { return std::make_unique<Sweep>(); }

}  // namespace ingot::cli
