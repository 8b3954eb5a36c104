#include "data/fetch.h"

#include <fmt/format.h>

#include "base/console.h"
#include "cli/run_command.h"
#include "hub/cache.h"
#include "hub/environment.h"
#include "train/plan.h"

namespace ingot::cli {
namespace {

class Fetch final : public RunCommand {
 public:
  std::string summary() const override {
    return "Download and tokenize what a run needs, so that it can run without a network.";
  }

  ExitStatus run(const config::Settings& settings) override {
    // Planning gets the model, the tokenizer and the listings.
    const auto plan = train::make_plan(settings, Json::object(), train::Site::supposed(settings));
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
