#include "train/run.h"

#include <fmt/format.h>

#include <csignal>

#include "base/console.h"
#include "base/error.h"
#include "train/chat_markers.h"
#include "train/export.h"
#include "train/loop.h"
#include "train/resume.h"

namespace ingot::train {
namespace {

/// The run replaces its models and prunes its checkpoints, so it cannot take its inputs from there.
void refuse_within(const RunFolder& folder, const char* key, const fs::path& input) {
  for (const auto& own : {folder.model(), folder.best(), folder.checkpoints()}) {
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
  Checkpoint other = find_checkpoint(*given.from);
  refuse_within(folder, "checkpoint.from", fs::absolute(other.folder));
  compare_writer(other);
  Plan plan = plan_branch(settings, other, options.allowed_changes);
  return {other, true, std::move(plan)};
}

void restore(const Start& start, Trainer& trainer) {
  if (!start.checkpoint) {
    trainer.start_fresh();
    warn_of_untrained_markers(start.plan, trainer.model.store());
    return;
  }
  const bool fresh_optimizer =
      start.branches && start.plan.config.checkpoint.resets(Reset::kOptimizer);
  load_checkpoint(*start.checkpoint, trainer, !fresh_optimizer);
  console::note(fmt::format("{} from {}.", start.branches ? "Branching" : "Resuming",
                            start.checkpoint->folder.string()));
}

}  // namespace

Outcome run(const config::Settings& settings, const RunOptions& options) {
  // A reader that has gone, or a file that has reached its limit, then only makes a write fail.
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  const RunConfig given = read_run_config(settings.root());
  check_key_names(options.allowed_changes);
  given.data.require_train();
  RunFolder folder(given.folder());
  const Start start = find_start(settings, given.checkpoint, folder, options);
  const auto& [checkpoint, branches, plan] = start;
  refuse_inputs_within(folder, plan);
  const bool complete = checkpoint && checkpoint->position.step == plan.steps();
  // Beside a checkpoint that was not saved as the last, a model is that of a shorter run.
  if (complete && checkpoint->config.at("train").at("steps") == plan.steps() &&
      is_exported(plan, folder)) {
    console::note(
        fmt::format("The run is complete; its model is in {}. --restart trains it afresh.",
                    folder.model().string()));
    return Outcome::kComplete;
  }

  plan.require_memory();
  console::note(plan.summary());
  data::Loader loader(*plan.rows, plan.dealing(), checkpoint ? checkpoint->position.data : Json());
  const auto profiler = make_profiler(plan, folder);
  Trainer trainer(plan);
  restore(start, trainer);
  if (!complete) loader.wait();
  folder.claim();
  if (options.restart) folder.clear();
  set_aside_damaged(folder.checkpoints(), trainer.position.step);
  folder.write_config(plan.resolved());

  if (complete) {
    model::save_model(folder.model(), model_to_save(plan, trainer));
  } else if (train_to_end({plan, folder, trainer, loader, *profiler,
                           checkpoint ? checkpoint->log : Json(), branches}) == Outcome::kStopped) {
    console::note(fmt::format("Stopped and saved at step {} of {}. Run it again to go on.",
                              trainer.position.step, plan.steps()));
    return Outcome::kStopped;
  }
  console::note(fmt::format("The run is complete; its model is in {}.", folder.model().string()));
  return Outcome::kComplete;
}

}  // namespace ingot::train
