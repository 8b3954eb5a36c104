#include "train/run.h"

#include <fmt/format.h>

#include "base/console.h"
#include "base/error.h"
#include "base/stop_signals.h"
#include "base/stopwatch.h"
#include "ops/device.h"
#include "train/chat_markers.h"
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

/// Empty if a signal came while it waited. Then, or on a fault in the data, the steps made so far
/// are saved.
std::optional<data::Portion> next_rows(data::Loader& loader, const Trainer& trainer,
                                       Observer& saver) {
  std::optional<data::Portion> rows;
  try {
    rows = loader.next(StopSignals::requested);
  } catch (...) {
    saver.cut_short(trainer);
    console::note(fmt::format("Saved at step {}, since the data for the next cannot be read.",
                              trainer.position.step));
    throw;
  }
  if (!rows) saver.cut_short(trainer);
  return rows;
}

Outcome train_to_end(const Plan& plan, const RunFolder& folder, Trainer& trainer,
                     data::Loader& loader) {
  const StopSignals signals;
  const auto validator = make_validator(plan);
  const auto log = make_metrics_log(plan, folder, trainer.position);
  const auto display = make_progress_display(plan, trainer.position);
  const auto saver = make_saver(plan, folder, *log, trainer.position);
  while (true) {
    const Stopwatch clock;
    const auto rows = next_rows(loader, trainer, *saver);
    if (!rows) return Outcome::kStopped;
    const double waited = clock.seconds();
    const StepResult result = trainer.step(*rows);
    const int64_t step = trainer.position.step;
    StepEvent event{.trainer = trainer,
                    .rows = *rows,
                    .data_wait_seconds = waited,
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
  data::Loader loader(*plan.rows, plan.dealing(), checkpoint ? checkpoint->position.data : Json());
  Trainer trainer(plan);
  if (checkpoint) {
    load_checkpoint(*checkpoint, trainer);
    console::note(fmt::format("Resuming from {}.", checkpoint->folder.string()));
  } else {
    trainer.start_fresh();
    warn_of_untrained_markers(plan, trainer.model.store());
  }
  if (!complete) loader.wait();
  folder.claim();
  if (options.restart) folder.clear();
  folder.write_config(plan.resolved());

  if (complete) {
    export_model(plan, folder, trainer);
  } else if (train_to_end(plan, folder, trainer, loader) == Outcome::kStopped) {
    console::note(fmt::format("Stopped and saved at step {} of {}. Run it again to go on.",
                              trainer.position.step, plan.steps()));
    return Outcome::kStopped;
  }
  console::note(fmt::format("The run is complete; its model is in {}.", folder.model().string()));
  return Outcome::kComplete;
}

}  // namespace ingot::train
