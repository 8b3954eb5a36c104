#include "train/agreement.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <thread>

#include "base/console.h"
#include "base/error.h"
#include "base/stopwatch.h"
#include "parallel/preflight.h"
#include "parallel/world.h"
#include "params/tensors.h"

namespace ingot::train {
namespace {

/// A network file system may show a new file late.
constexpr double kSecondsToAppear = 60;

}  // namespace

void require_same_plan(const Plan& plan, int64_t step) {
  parallel::World& world = parallel::world();
  if (world.size() == 1) return;
  RunConfig run = plan.config;
  Json own = Json::object();
  for (const auto& key : config::Keys::of(run).list()) {
    // These suit each rank's machine.
    if (key.name != "threads" && std::ranges::count(kFittedKeys, key.name) == 0)
      own[key.name] = config::to_inline_yaml(key.write());
  }
  own["out"] = fmt::format("{} at step {}", plan.config.out.value(), step);
  if (plan.dataset) {
    own["data.train"] = "the data " + plan.dataset->fingerprint();
    own["data.valid"] = fmt::format("{} tokens", plan.validation.tokens());
  }
  own["eval.tasks"] =
      fmt::format("{} of {} tokens", own.value("eval.tasks", ""), plan.tasks.tokens());
  const auto plans = world.share_text(json_line(own));
  const auto other =
      std::ranges::find_if(plans, [&](const auto& text) { return text != plans[0]; });
  if (other == plans.end()) return;
  const Json first = Json::parse(plans[0]);
  const Json second = Json::parse(*other);
  for (const auto& [key, value] : first.items()) {
    if (second.value(key, Json()) == value) continue;
    throw InputError(
        {.key = key,
         .cause = fmt::format(
             "{} has {}, but {} has {}", world.name_of(0), value.get<std::string>(),
             world.name_of(static_cast<int>(other - plans.begin())), second.value(key, "nothing")),
         .fix = "set the key, and give all hosts the same program and the same files"});
  }
}

void refuse_unshared(const fs::path& path, int rank) {
  throw InputError({.key = "out",
                    .cause = fmt::format("{} does not see the {} that rank 0 sees",
                                         parallel::world().name_of(rank), path.string()),
                    .fix = "choose a folder on a file system that all hosts share"});
}

void require_shared_folder(const RunFolder& folder, const parallel::Timeouts& timeouts) {
  const double patience = std::min(kSecondsToAppear, timeouts.start / 2);
  for (const Stopwatch clock; !fs::exists(folder.config());) {
    if (clock.seconds() > patience) refuse_unshared(folder.config(), parallel::world().rank());
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

Json check_collectives(const Plan& plan) {
  parallel::World& world = parallel::world();
  if (!plan.config.parallel.preflight || world.size() == 1) return nullptr;
  console::note("Checking the collectives.");
  const ops::Runtime& runtime = plan.runtime;
  parallel::Preflight preflight{.samples = {tensors::empty({0}, at::kFloat, runtime.device)},
                                .spare_bytes = -world.share({-runtime.memory_bytes}).max(0)};
  if (runtime.compute_type != at::kFloat)
    preflight.samples.push_back(preflight.samples[0].to(runtime.compute_type));
  const auto all = world.groups(plan.mesh(), runtime.device).all;
  const Json own{{"rank", world.rank()},
                 {"host", parallel::World::host()},
                 {"results", parallel::run_preflight(*all, preflight)}};
  Json ranks = Json::array();
  for (const auto& text : world.share_text(json_line(own))) ranks.push_back(Json::parse(text));
  return {{"ranks", ranks}};
}

}  // namespace ingot::train
