#include "cli/ranks.h"
#include "cli/run_command.h"
#include "train/run.h"

namespace ingot::cli {
namespace {

class Train final : public RunCommand {
 public:
  std::string summary() const override { return "Train a model, or go on with the run in `out`."; }

  std::vector<Option> options() override {
    return {
        {"--restart", "Delete the run's checkpoints, models and logs, and start afresh.",
         &options_.restart},
        {"--allow-change", "Resume although this key has changed. May be repeated.",
         &options_.allowed_changes, "KEY"},
        ranks_.option("Start this many ranks on this host. Under a launcher, leave it out."),
    };
  }

  bool joins_ranks() const override { return true; }

  ExitStatus run(const config::Settings& settings) override {
    return ranks_.run(settings, [&] {
      return train::run(settings, options_) == train::Outcome::kStopped ? kStopped : kDone;
    });
  }

 private:
  train::RunOptions options_;
  Ranks ranks_;
};

}  // namespace

std::unique_ptr<Command> train_command() { return std::make_unique<Train>(); }

}  // namespace ingot::cli
