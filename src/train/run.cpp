#include "train/run.h"

#include <fmt/format.h>

#include "base/console.h"
#include "base/error.h"
#include "base/stop_signals.h"
#include "ops/device.h"
#include "train/observer.h"
#include "train/resume.h"

namespace ingot::train {
namespace {

/// The run replaces OUT/model and prunes OUT/checkpoints, so it cannot take its inputs from there.
void refuse_inputs_within(const RunFolder& folder, const Plan& plan) {
  const auto refuse = [&](const char* key, const fs::path& input) {
    for (const auto& own : {folder.model(), folder.checkpoints()}) {
      const auto relative =
          fs::weakly_canonical(input).lexically_relative(fs::weakly_canonical(fs::absolute(own)));
      if (relative.empty() || *relative.begin() == "..") continue;
      throw InputError({.key = key,
                        .cause = fmt::format("{} would be overwritten by this run", input.string()),
                        .fix = "choose another out"});
    }
  };
  if (plan.source)
    refuse(plan.config.model.from ? "model.from" : "model.config",
           fs::absolute(plan.source->path()));
  if (const auto& name = plan.config.text.tokenizer;
      name && name->source != text::kBytesTokenizer) {
    refuse("tokenizer", fs::absolute(name->source));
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

Outcome train_to_end(const Plan& plan, const RunFolder& folder, Trainer& trainer) {
  const StopSignals signals;
  const auto validator = make_validator(plan);
  const auto log = make_metrics_log(plan, folder, trainer.position);
  const auto display = make_progress_display(plan, trainer.position);
  const auto saver = make_saver(plan, folder, *log);
  while (true) {
    const StepResult result = trainer.step(*plan.rows);
    const int64_t step = trainer.position.step;
    StepEvent event{.trainer = trainer,
                    .result = result,
                    .last = step == plan.steps(),
                    .stopping = StopSignals::requested() || step == plan.config.train.stop_at};
    for (auto* observer : {&validator, &log, &display, &saver}) (*observer)->after_step(event);
    if (event.last) return Outcome::kComplete;
    if (event.stopping) return Outcome::kStopped;
  }
}

}  // namespace

Outcome run(const config::Settings& settings, const RunOptions& options) {
  const RunConfig given = read_run_config(settings.root());
  check_key_names(options.allowed_changes);
  given.data.require_train();
  RunFolder folder(given.folder());
  const auto checkpoint = options.restart ? std::nullopt : newest_checkpoint(folder.checkpoints());
  const Plan plan = checkpoint ? plan_resume(settings, *checkpoint, options.allowed_changes)
                               : make_plan(settings);
  refuse_inputs_within(folder, plan);
  if (!checkpoint && !options.restart) refuse_orphaned_model(folder);
  const bool complete = checkpoint && checkpoint->position.step == plan.steps();
  if (complete && is_exported(plan, folder)) {
    console::note(
        fmt::format("The run is complete; its model is in {}. --restart trains it afresh.",
                    folder.model().string()));
    return Outcome::kComplete;
  }

  require_memory(plan.memory, ops::memory_bytes(plan.runtime.device));
  console::note(plan.summary());
  Trainer trainer(plan);
  if (checkpoint) {
    load_checkpoint(*checkpoint, trainer);
    console::note(fmt::format("Resuming from {}.", checkpoint->folder.string()));
  } else {
    trainer.start_fresh();
  }
  folder.claim();
  if (options.restart) folder.clear();
  folder.write_config(plan.resolved());

  if (complete) {
    export_model(plan, folder, trainer);
  } else if (train_to_end(plan, folder, trainer) == Outcome::kStopped) {
    console::note(fmt::format("Stopped and saved at step {} of {}. Run it again to go on.",
                              trainer.position.step, plan.steps()));
    return Outcome::kStopped;
  }
  console::note(fmt::format("The run is complete; its model is in {}.", folder.model().string()));
  return Outcome::kComplete;
}

}  // namespace ingot::train
