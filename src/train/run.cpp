#include "train/run.h"

#include <fmt/format.h>

#include <csignal>

#include "base/console.h"
#include "base/error.h"
#include "parallel/world.h"
#include "train/agreement.h"
#include "train/chat_markers.h"
#include "train/checkpoint_hub.h"
#include "train/export.h"
#include "train/loop.h"
#include "train/resume.h"

namespace ingot::train {
namespace {

/// The run replaces its models and prunes its checkpoints, so it cannot take its inputs from there.
void refuse_within(const RunFolder& folder, const char* key, const fs::path& input) {
  for (const auto& own : {folder.model(), folder.adapter(), folder.best(), folder.checkpoints()}) {
    const auto relative =
        fs::weakly_canonical(input).lexically_relative(fs::weakly_canonical(fs::absolute(own)));
    if (relative.empty() || *relative.begin() == "..") continue;
    throw InputError({.key = key,
                      .cause = fmt::format("{} would be overwritten by this run", input.string()),
                      .fix = "choose another out"});
  }
}

void refuse_inputs_within(const RunFolder& folder, const Plan& plan) {
  if (plan.source)
    refuse_within(folder, plan.config.model.from ? "model.from" : "model.config",
                  fs::absolute(plan.source->path()));
  if (const auto& name = plan.config.text.tokenizer;
      name && name->source != text::kBytesTokenizer) {
    refuse_within(folder, "tokenizer", fs::absolute(name->source));
  }
}

void refuse_orphaned_model(const RunFolder& folder) {
  if (!fs::exists(folder.model())) return;
  throw InputError({
      .key = "out",
      .cause =
          fmt::format("{} has a model but no checkpoint, and a model lacks the optimizer's state "
                      "that a resume needs",
                      folder.path().string()),
      .fix =
          fmt::format("start a new run from it with model.from={} and another out, or replace it "
                      "with --restart",
                      folder.model().string()),
  });
}

void refuse_resume(const Checkpoint& checkpoint) {
  throw InputError(
      {.key = "checkpoint.resume",
       .cause = fmt::format("it is false, and there is {}", checkpoint.folder.string()),
       .fix = "choose another out, or start afresh with --restart"});
}

/// Where a run starts, and what it is to do from there.
struct Start {
  std::optional<Checkpoint> checkpoint;
  bool branches = false;  // the checkpoint is another run's
  Plan plan;
};

Start find_start(const config::Settings& settings, const CheckpointConfig& given,
                 const RunFolder& folder, const RunOptions& options) {
  if (auto own = options.restart ? std::nullopt : newest_checkpoint(folder.checkpoints())) {
    if (!given.resume) refuse_resume(*own);
    compare_writer(*own);
    return {own, false, plan_resume(settings, *own, options.allowed_changes)};
  }
  if (!options.restart) refuse_orphaned_model(folder);
  if (!given.from) return {.plan = make_plan(settings)};
  Checkpoint other = find_checkpoint(given.from->source);
  refuse_within(folder, "checkpoint.from", fs::absolute(other.folder));
  compare_writer(other);
  Plan plan = plan_branch(settings, other, options.allowed_changes);
  return {other, true, std::move(plan)};
}

void restore(const Start& start, Trainer& trainer) {
  if (!start.checkpoint) {
    trainer.start_fresh();
    return;
  }
  const bool fresh_optimizer =
      start.branches && start.plan.config.checkpoint.resets(Reset::kOptimizer);
  load_checkpoint(*start.checkpoint, trainer, !fresh_optimizer);
  console::note(fmt::format("{} from {}.", start.branches ? "Branching" : "Resuming",
                            start.checkpoint->folder.string()));
}

/// The first writes to the folder, once all input is known to be good.
void take_over(RunFolder& folder, const Plan& plan, int64_t step, bool restart,
               const Json& preflight) {
  parallel::World& world = parallel::world();
  world.together([&] {
    folder.claim();
    if (!world.leads()) return;
    if (restart) folder.clear();
    set_aside_damaged(folder.checkpoints(), step);
    folder.write_config(plan.resolved());
    if (!preflight.is_null()) write_file_atomically(folder.preflight(), json_page(preflight));
  });
  world.together([&] { require_shared_folder(folder, plan.config.parallel.timeouts); });
}

Outcome run_from(const Start& start, RunFolder& folder, const RunOptions& options) {
  parallel::World& world = parallel::world();
  const auto& [checkpoint, branches, plan] = start;
  const bool complete = checkpoint && checkpoint->position.step == plan.steps();
  // Beside a checkpoint that was not saved as the last, a model is that of a shorter run.
  const bool exported = complete && checkpoint->config.at("train").at("steps") == plan.steps() &&
                        is_exported(plan, folder);
  if (world.leaders(exported ? 1 : 0) > 0) {
    if (!branches) upload_final(plan.config.checkpoint, checkpoint.value().folder);
    console::note(
        fmt::format("The run is complete; its model is in {}. --restart trains it afresh.",
                    folder.model().string()));
    return Outcome::kComplete;
  }

  world.together([&] { plan.require_memory(); });
  console::note(plan.summary());
  const Json preflight = check_collectives(plan);
  data::Loader loader(*plan.rows, plan.dealing(), checkpoint ? checkpoint->position.data : Json());
  const auto profiler = make_profiler(plan, folder);
  Trainer trainer(plan);
  world.together([&] { restore(start, trainer); });
  if (!checkpoint) warn_of_untrained_markers(plan, trainer.model.store());
  if (!complete) world.together([&] { loader.wait(); });
  take_over(folder, plan, trainer.position.step, options.restart, preflight);

  if (complete) {
    save_final_model(folder, plan, trainer);
  } else if (train_to_end({plan, folder, trainer, loader, *profiler,
                           checkpoint ? checkpoint->log : Json(), branches}) == Outcome::kStopped) {
    console::note(fmt::format("Stopped and saved at step {} of {}. Run it again to go on.",
                              trainer.position.step, plan.steps()));
    return Outcome::kStopped;
  }
  console::note(fmt::format("The run is complete; its model is in {}.", folder.model().string()));
  return Outcome::kComplete;
}

}  // namespace

Outcome run(const config::Settings& settings, const RunOptions& options) {
  // A reader that has gone, or a file that has reached its limit, then only makes a write fail.
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  parallel::World& world = parallel::world();
  RunConfig given;
  std::optional<RunFolder> folder;
  world.together([&] {
    given = read_run_config(settings.root());
    check_key_names(options.allowed_changes);
    given.data.require_train();
    folder.emplace(given.folder(), world.leads());
  });
  std::optional<Start> start;
  world.together([&] {
    start.emplace(find_start(settings, given.checkpoint, folder.value(), options));
    refuse_inputs_within(folder.value(), start->plan);
  });
  world.together([&] {
    const auto& checkpoint = start.value().checkpoint;
    require_same_plan(start->plan, checkpoint ? checkpoint->position.step : 0);
  });
  return run_from(start.value(), folder.value(), options);
}

}  // namespace ingot::train
