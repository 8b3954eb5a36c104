#include "train/saver.h"

#include <fmt/format.h>

#include <algorithm>

#include "parallel/world.h"
#include "train/checkpoint.h"
#include "train/export.h"

namespace ingot::train {
namespace {

// Under `checkpoint.every: auto`.
constexpr double kShortestPause = 60;
constexpr double kPausePerStalledSecond = 50;
constexpr double kPausePerWritingSecond = 10;

}  // namespace

Saver::Saver(const Plan& plan, const RunFolder& folder, MetricsLog& log, report::Monitor* monitor,
             int64_t saved_step)
    : plan_(&plan),
      folder_(&folder),
      log_(&log),
      monitor_(monitor),
      saved_step_(saved_step),
      pause_(kShortestPause),
      uploader_(plan.config.checkpoint) {
  // A stop may have cut its push short.
  if (saved_step > 0) uploader_.offer(checkpoint_folder(folder.checkpoints(), saved_step));
}

bool Saver::is_due(const StepEvent& event) const {
  const CheckpointConfig& config = plan_->config.checkpoint;
  if (event.last || event.stopping || event.due(config.milestone)) return true;
  if (plan_->keeps(event.step())) return true;
  if (config.every) return event.due(config.every->steps(plan_->steps()));
  return parallel::world().leaders(!writer_ && since_save_.seconds() >= pause_ ? 1 : 0) > 0;
}

void Saver::before_update(const Trainer& /*trainer*/) {
  if (!writer_) return;
  const Activity activity("checkpoint");
  const parallel::World::Patience patience(parallel::world());
  const Stopwatch clock;
  writer_->detach();
  stall_seconds_ += clock.seconds();
  if (writing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) wait();
}

void Saver::after_step(StepEvent& event) {
  if (!is_due(event)) return;
  if (event.last) {
    event.trainer.require_finite_weights();
    // A run that was made longer still has its earlier model. With that gone first, a final
    // checkpoint beside a model always means that the model is the final one.
    if (parallel::world().leads()) remove_folder_atomically(folder_->model());
  }
  save(event.trainer);
  if (event.last || event.stopping || !plan_->config.checkpoint.async) wait();
  if (event.last) save_final_model(*folder_, *plan_, event.trainer);
}

void Saver::save(const Trainer& trainer) {
  const int64_t step = trainer.position.step;
  if (step == saved_step_) return;
  wait();
  const Stopwatch clock;
  // This also waits for a GPU, which may still be sending offloaded state to the host.
  trainer.require_finite_weights();
  writer_ = std::make_unique<CheckpointWriter>(*plan_, trainer, log_->state());
  writing_ = std::async(std::launch::async, [this, step] {
    const Stopwatch writing;
    log_->sync();
    const auto folder = checkpoint_folder(folder_->checkpoints(), step);
    writer_->write(folder);
    if (monitor_ != nullptr) {
      prune_checkpoints(folder_->checkpoints(), step, *plan_);
      monitor_->checkpoint_saved(folder, step);
      uploader_.offer(folder);
    }
    return writing.seconds();
  });
  saved_step_ = step;
  since_save_.restart();
  stall_seconds_ = clock.seconds();
}

void Saver::wait() {
  if (!writing_.valid()) return;
  const parallel::World::Patience patience(parallel::world());
  const Stopwatch clock;
  double write_seconds = 0;
  try {
    write_seconds = writing_.get();
  } catch (const SaveFailed& error) {
    throw std::runtime_error(fmt::format(
        "step {} could not be saved: {}. {}\n  fix: make room or mend the disk, and run "
        "the same command again",
        saved_step_, error.what(), name_last_checkpoint(folder_->checkpoints(), saved_step_ - 1)));
  }
  writer_.reset();
  stall_seconds_ += clock.seconds();
  log_->annotate(
      {{"checkpoint_stall_seconds", stall_seconds_}, {"checkpoint_write_seconds", write_seconds}});
  pause_ = std::max({kShortestPause, kPausePerStalledSecond * stall_seconds_,
                     kPausePerWritingSecond * write_seconds});
}

}  // namespace ingot::train
