#include "train/loop.h"

#include <fmt/format.h>

#include "base/console.h"
#include "base/stop_signals.h"
#include "ops/device.h"
#include "parallel/world.h"
#include "train/checkpoint.h"
#include "train/next_rows.h"
#include "train/saver.h"

namespace ingot::train {
namespace {

/// There are no rows for the next step, so the steps made so far are saved.
Outcome stop_without(const NextRows& rows, const Trainer& trainer, Saver& saver) {
  saver.save(trainer);
  saver.wait();
  if (!rows.failed) return Outcome::kStopped;
  console::note(fmt::format("Saved at step {}, since the data for the next cannot be read.",
                            trainer.position.step));
  parallel::world().barrier();
  // An exception would wait for the loader's thread on its way out.
  if (rows.stuck) {
    parallel::world().fail(1,
                           "its rows have not come within parallel.timeout of the other ranks'\n  "
                           "fix: check that host's access to the data, or raise the timeout");
  }
  parallel::world().together([&] {
    if (rows.fault) std::rethrow_exception(rows.fault);
  });
  return Outcome::kStopped;
}

/// An observer that fails ends the run. If the ranks are still in step, the rest log and save
/// first.
void notify(const std::vector<Observer*>& observers, StepEvent& event) {
  std::exception_ptr fault;
  for (Observer* observer : observers) {
    try {
      observer->after_step(event);
    } catch (...) {
      if (!parallel::world().failed_together()) throw;
      fault = std::current_exception();
      event.stopping = true;
    }
  }
  if (fault) std::rethrow_exception(fault);
}

Outcome take_steps(const Session& session, const std::vector<Observer*>& observers, Saver& saver) {
  const RunConfig& run = session.plan.config;
  parallel::World& world = parallel::world();
  Trainer& trainer = session.trainer;
  std::optional<TimeLimit> limit;
  if (world.leads()) limit.emplace(run.checkpoint.time_limit, run.checkpoint.time_margin);
  const auto must_stop = [&] { return StopSignals::requested() || (limit && limit->is_near()); };
  while (true) {
    const int64_t step = trainer.position.step + 1;
    world.begin_step(step);
    for (Observer* observer : observers) observer->before_step(step);
    const Stopwatch clock;
    const NextRows rows = next_rows(session.loader, must_stop, run.parallel.timeouts.step);
    if (!rows.portion) return stop_without(rows, trainer, saver);
    const double waited = clock.seconds();
    StepResult result = trainer.step(*rows.portion, [&] {
      for (Observer* observer : observers) observer->before_update(trainer);
    });
    trainer.position.seconds += waited;
    result.seconds += waited - rows.blocked_seconds;
    StepEvent event{
        .trainer = trainer,
        .rows = *rows.portion,
        .data_wait_seconds = rows.blocked_seconds,
        .result = result,
        .last = step == session.plan.steps(),
        .stopping = world.share({must_stop() ? 1.0 : 0.0}).sum(0) > 0 || step == run.train.stop_at};
    notify(observers, event);
    if (event.last) return Outcome::kComplete;
    if (event.stopping) return Outcome::kStopped;
  }
}

Json machine_facts(const Plan& plan) {
  return {{"device_name", ops::device_name(plan.runtime.device)},
          {"devices", plan.work.ranks},
          {"processes", plan.work.ranks}};
}

}  // namespace

Outcome train_to_end(const Session& session) {
  const Plan& plan = session.plan;
  const RunFolder& folder = session.folder;
  const Position& position = session.trainer.position;
  const bool leads = parallel::world().leads();
  const StopSignals signals;
  // No checkpoint has step 0, so its line is made again too.
  for (const auto& file : {folder.metrics(), folder.tensor_stats()}) {
    if (leads) rewind_journal(file, position.step > 0 ? position.step : -1);
  }
  MetricsLog log(plan, folder, session.log_state);
  const auto monitor =
      leads ? std::make_unique<report::Monitor>(plan.config.log.loggers, folder.path(),
                                                position.step, machine_facts(plan))
            : nullptr;
  Saver saver(plan, folder, log, monitor.get(), session.branches ? -1 : position.step);
  const auto validator = make_validator(plan);
  const auto stats = plan.config.log.tensor_stats > 0 ? make_tensor_stats(plan, folder) : nullptr;
  const auto best = plan.config.checkpoint.best ? make_best_keeper(plan, folder) : nullptr;
  auto display = make_progress_display(plan, position);
  std::vector<Observer*> observers{&session.profiler, validator.get(), stats.get(), &log,
                                   display.get(),     best.get(),      &saver};
  std::erase(observers, nullptr);

  saver.save(session.trainer);
  if (plan.config.eval.at_start.value() && position.step == 0)
    log.log_start(validate(plan, session.trainer));
  Outcome outcome = Outcome::kStopped;
  try {
    outcome = take_steps(session, observers, saver);
  } catch (const Diverged& diverged) {
    saver.wait();
    parallel::world().together([&] {
      throw std::runtime_error(fmt::format(
          "{}. {}\n  fix: lower optim.lr, and run again with --allow-change optim.lr or --restart; "
          "optim.skip_nonfinite=true goes on past a rare bad gradient",
          diverged.what(), name_last_checkpoint(folder.checkpoints(), position.step)));
    });
  }
  display.reset();
  // No rank may die of a second signal while the leader is still writing.
  const parallel::World::Patience patience(parallel::world());
  if (monitor) monitor->finish(outcome == Outcome::kComplete);
  saver.finish_uploads(outcome == Outcome::kComplete);
  parallel::world().barrier();
  return outcome;
}

}  // namespace ingot::train
