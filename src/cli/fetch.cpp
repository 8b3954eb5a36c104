#include "data/fetch.h"

#include <fmt/format.h>

#include "base/console.h"
#include "cli/run_command.h"
#include "hub/cache.h"
#include "hub/environment.h"
#include "train/resume.h"

namespace ingot::cli {
namespace {

/// Planning gets the checkpoint, the model, the tokenizer and the listings.
train::Plan plan_to_fetch(const config::Settings& settings) {
  const auto site = train::Site::supposed(settings);
  if (const auto from = train::read_run_config(settings.root()).checkpoint.from) {
    if (from->source.find('@') != std::string::npos || train::is_checkpoint(from->source)) {
      train::Checkpoint checkpoint = train::find_checkpoint(from->source);
      return train::plan_branch(settings, checkpoint, {"data.train"}, site);
    }
    if (!fs::exists(from->source)) {
      console::warn(
          fmt::format("checkpoint.from: there is no {} yet, and nothing is fetched for "
                      "it; one on the hub is written OWNER/NAME@main",
                      from->source));
    }
  }
  return train::make_plan(settings, Json::object(), site);
}

class Fetch final : public RunCommand {
 public:
  std::string summary() const override {
    return "Download and tokenize what a run needs, so that it can run without a network.";
  }

  ExitStatus run(const config::Settings& settings) override {
    const auto plan = plan_to_fetch(settings);
    if (plan.dataset) {
      data::download(plan.dataset->remote_files(), plan.config.data.cache_bytes());
      data::tokenize_ahead(plan.rows.value(), plan.steps() * plan.config.train.batch_size.value());
    }
    console::note(
        fmt::format("All that the run needs is in {}, or if it is a hub model, in {}. With "
                    "HF_HUB_OFFLINE=1 it uses no network.",
                    hub::default_cache_folder().string(), hub::hub_cache_folder().string()));
    return kDone;
  }
};

}  // namespace

std::unique_ptr<Command> fetch_command() { return std::make_unique<Fetch>(); }

}  // namespace ingot::cli
