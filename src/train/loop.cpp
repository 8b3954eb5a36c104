#include "train/loop.h"

#include <fmt/format.h>

#include "base/console.h"
#include "base/stop_signals.h"
#include "ops/device.h"
#include "train/checkpoint.h"
#include "train/saver.h"

namespace ingot::train {
namespace {

/// Empty if it gave up waiting. Then, or on a fault in the data, the steps made so far are saved.
std::optional<data::Portion> next_rows(const Session& session, Saver& saver,
                                       const std::function<bool()>& give_up) {
  const Activity activity("data wait");
  const auto save = [&] {
    saver.save(session.trainer);
    saver.wait();
  };
  std::optional<data::Portion> rows;
  try {
    rows = session.loader.next(give_up);
  } catch (...) {
    save();
    console::note(fmt::format("Saved at step {}, since the data for the next cannot be read.",
                              session.trainer.position.step));
    throw;
  }
  if (!rows) save();
  return rows;
}

/// An observer that fails ends the run, but the rest still log and save this step.
void notify(const std::vector<Observer*>& observers, StepEvent& event) {
  std::exception_ptr fault;
  for (Observer* observer : observers) {
    try {
      observer->after_step(event);
    } catch (...) {
      fault = std::current_exception();
      event.stopping = true;
    }
  }
  if (fault) std::rethrow_exception(fault);
}

Outcome take_steps(const Session& session, const std::vector<Observer*>& observers, Saver& saver) {
  const RunConfig& run = session.plan.config;
  Trainer& trainer = session.trainer;
  const TimeLimit limit(run.checkpoint.time_limit, run.checkpoint.time_margin);
  const auto must_stop = [&] { return StopSignals::requested() || limit.is_near(); };
  while (true) {
    const int64_t step = trainer.position.step + 1;
    for (Observer* observer : observers) observer->before_step(step);
    const Stopwatch clock;
    const auto rows = next_rows(session, saver, must_stop);
    if (!rows) return Outcome::kStopped;
    const double waited = clock.seconds();
    const StepResult result = trainer.step(*rows, [&] {
      for (Observer* observer : observers) observer->before_update(trainer);
    });
    trainer.position.seconds += waited;
    StepEvent event{.trainer = trainer,
                    .rows = *rows,
                    .data_wait_seconds = waited,
                    .result = result,
                    .last = step == session.plan.steps(),
                    .stopping = must_stop() || step == run.train.stop_at};
    notify(observers, event);
    if (event.last) return Outcome::kComplete;
    if (event.stopping) return Outcome::kStopped;
  }
}

Json machine_facts(const Plan& plan) {
  return {{"device_name", ops::device_name(plan.runtime.device)}, {"devices", 1}, {"processes", 1}};
}

}  // namespace

Outcome train_to_end(const Session& session) {
  const Plan& plan = session.plan;
  const RunFolder& folder = session.folder;
  const Position& position = session.trainer.position;
  const StopSignals signals;
  // No checkpoint has step 0, so its line is made again too.
  for (const auto& file : {folder.metrics(), folder.tensor_stats()}) {
    rewind_journal(file, position.step > 0 ? position.step : -1);
  }
  MetricsLog log(plan, folder, session.log_state);
  report::Monitor monitor(plan.config.log.loggers, folder.path(), position.step,
                          machine_facts(plan));
  Saver saver(plan, folder, log, monitor, session.branches ? -1 : position.step);
  const auto validator = make_validator(plan);
  const auto stats = plan.config.log.tensor_stats > 0 ? make_tensor_stats(plan, folder) : nullptr;
  const auto best = plan.config.checkpoint.best ? make_best_keeper(plan, folder) : nullptr;
  auto display = make_progress_display(plan, position);
  std::vector<Observer*> observers{&session.profiler, validator.get(), stats.get(), &log,
                                   display.get(),     best.get(),      &saver};
  std::erase(observers, nullptr);

  saver.save(session.trainer);
  if (plan.config.eval.at_start && position.step == 0)
    log.log_start(validate(plan, session.trainer));
  try {
    const Outcome outcome = take_steps(session, observers, saver);
    display.reset();
    monitor.finish(outcome == Outcome::kComplete);
    return outcome;
  } catch (const Diverged& diverged) {
    saver.wait();
    throw std::runtime_error(fmt::format(
        "{}. {}\n  fix: lower optim.lr, and run again with --allow-change optim.lr or --restart; "
        "optim.skip_nonfinite=true goes on past a rare bad gradient",
        diverged.what(), name_last_checkpoint(folder.checkpoints(), position.step)));
  }
}

}  // namespace ingot::train
