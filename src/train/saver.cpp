#include <algorithm>

#include "base/stopwatch.h"
#include "train/checkpoint.h"
#include "train/observer.h"

namespace ingot::train {
namespace {

constexpr double kShortestPause = 60;
constexpr double kPausePerSavingSecond = 50;

class Saver final : public Observer {
 public:
  Saver(const Plan& plan, const RunFolder& folder, Observer& log, int64_t saved_step)
      : plan_(&plan), folder_(&folder), log_(&log), saved_step_(saved_step) {}

  void after_step(StepEvent& event) override {
    const auto& every = plan_->config.checkpoint.every;
    const bool due =
        every ? event.due(every->steps(plan_->steps())) : since_save_.seconds() >= pause_;
    if (due || event.last || event.stopping) save(event.trainer, event.last);
  }

  void cut_short(const Trainer& trainer) override {
    if (trainer.position.step > saved_step_) save(trainer, /*last=*/false);
  }

 private:
  void save(const Trainer& trainer, bool last) {
    const Stopwatch clock;
    trainer.require_finite_weights();
    log_->sync();
    // A run that was made longer still has its earlier model. With that gone first, a final
    // checkpoint beside a model always means that the model is the final one.
    if (last) remove_folder_atomically(folder_->model());
    save_checkpoint(folder_->checkpoints(), *plan_, trainer);
    if (last) export_model(*plan_, *folder_, trainer);
    saved_step_ = trainer.position.step;
    pause_ = std::max(kShortestPause, kPausePerSavingSecond * clock.seconds());
    since_save_.restart();
  }

  const Plan* plan_;
  const RunFolder* folder_;
  Observer* log_;
  int64_t saved_step_;
  Stopwatch since_save_;
  double pause_ = kShortestPause;
};

at::ScalarType export_type(const Plan& plan) {
  const ExportType type = plan.config.checkpoint.export_dtype.value();
  if (type == ExportType::kFp32) return at::kFloat;
  return type == ExportType::kBf16 ? at::kBFloat16 : at::kHalf;
}

}  // namespace

std::unique_ptr<Observer> make_saver(const Plan& plan, const RunFolder& folder, Observer& log,
                                     const Position& start) {
  return std::make_unique<Saver>(plan, folder, log, start.step);
}

bool is_exported(const Plan& plan, const RunFolder& folder) {
  return fs::exists(folder.model()) &&
         model::ModelFolder(folder.model()).has_type(export_type(plan));
}

void export_model(const Plan& plan, const RunFolder& folder, const Trainer& trainer) {
  model::save_model(folder.model(), {
                                        .config = plan.config.model,
                                        .store = trainer.model.store(),
                                        .type = export_type(plan),
                                        .tokenizer = plan.tokenizer.get(),
                                        .source = plan.source ? &*plan.source : nullptr,
                                        .has_source_tokens = plan.has_source_tokens,
                                        .chat = plan.dataset->chat_style(),
                                    });
}

}  // namespace ingot::train
