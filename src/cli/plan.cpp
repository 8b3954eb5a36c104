#include <fmt/format.h>

#include "base/console.h"
#include "base/units.h"
#include "cli/plan_output.h"
#include "cli/ranks.h"
#include "cli/run_command.h"

namespace ingot::cli {
namespace {

class PlanRun final : public RunCommand {
 public:
  std::string summary() const override {
    return "Check a run and show its size, without training.";
  }

  std::vector<Option> options() override {
    return {
        {"--json", "Print one JSON object.", &json_},
        ranks_.option("Plan for this many ranks. Default: as many as the parallel keys ask for."),
        {"--device-memory",
         "Plan for a GPU of this size for each rank, such as 80GB, rather than for this machine.",
         &memory_, "SIZE"}};
  }

  ExitStatus run(const config::Settings& settings) override {
    train::Site site = train::Site::supposed(settings, ranks_.count());
    site.seat = {.on_host = site.ranks, .on_cores = site.ranks};
    site.device_bytes = device_bytes();
    site.fetches_weights = false;
    site.only_sizes = true;
    const auto plan = train::make_plan(settings, Json::object(), site);
    const auto facts = describe(plan);
    console::print(json_ ? json_line(facts) : as_text(plan, facts));
    try {
      plan.require_memory();
    } catch (const InputError& error) {
      console::warn(fmt::format("on {} {}\n  fix: {}", memory_ ? "that device" : "this machine",
                                error.problem().cause, error.problem().fix));
    }
    return kDone;
  }

 private:
  std::optional<double> device_bytes() const {
    if (!memory_) return std::nullopt;
    if (const auto bytes = parse_bytes(*memory_); bytes >= 1e6) return bytes;
    throw InputError({.place = "--device-memory",
                      .cause = fmt::format("{:?} is not the size of a device", *memory_),
                      .fix = "give a number with its unit, such as 80GB or 24GiB"});
  }

  bool json_ = false;
  Ranks ranks_;
  std::optional<std::string> memory_;
};

}  // namespace

std::unique_ptr<Command> plan_command() { return std::make_unique<PlanRun>(); }

}  // namespace ingot::cli
