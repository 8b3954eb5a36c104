#include "model/cost.h"
#include "ops/device.h"
#include "ops/gemm.h"
#include "train/observer.h"

namespace ingot::train {
namespace {

/// Cuts the file before its first line that is past `step` or was left unfinished.
fs::path rewound(fs::path path, int64_t step) {
  if (!fs::exists(path)) return path;
  const std::string text = read_file(path);
  size_t kept = 0;
  for (size_t end = text.find('\n'); end != std::string::npos; end = text.find('\n', kept)) {
    const auto line =
        Json::parse(text.substr(kept, end - kept), nullptr, /*allow_exceptions=*/false);
    if (line.contains("step") && line["step"] > step) break;
    kept = end + 1;
  }
  fs::resize_file(path, kept);
  return path;
}

double peak_flops(const Plan& plan) {
  if (plan.config.log.peak_flops) return *plan.config.log.peak_flops;
  return ops::measure_gemm_rate(ops::efficient_gemm_size(plan.runtime.device),
                                plan.runtime.compute_type, plan.runtime.device,
                                /*seconds=*/0.1);
}

class MetricsLog final : public Observer {
 public:
  MetricsLog(const Plan& plan, const RunFolder& folder, Position start)
      : plan_(&plan),
        file_(rewound(folder.metrics(), start.step), OutputFile::Mode::kAppend),
        peak_tokens_per_second_(
            peak_flops(plan) /
            model::token_flops(plan.shape, plan.config.train.seq_len.value()).full()) {}

  void after_step(StepEvent& event) override {
    const StepResult& result = event.result;
    unlogged_.tokens += static_cast<double>(plan_->step_tokens());
    unlogged_.seconds += result.seconds;
    unlogged_.data_wait_seconds += result.data_wait_seconds;
    if (!event.due(plan_->config.log.every) && !event.last && event.extra.empty()) return;

    const Position& at = event.trainer.position;
    const double speed = unlogged_.tokens / unlogged_.seconds;
    Json line{
        {"step", at.step},
        {"tokens", at.tokens},
        {"rows", at.rows},
        {"epoch",
         static_cast<double>(at.rows) / static_cast<double>(plan_->rows->rows_per_epoch())},
        {"loss", result.loss},
        {"grad_norm", result.grad_norm},
        {"lr", result.lr},
        {"tokens_per_second", speed},
        {"mfu", speed / peak_tokens_per_second_},
        {"step_seconds", result.seconds},
        {"data_wait_seconds", unlogged_.data_wait_seconds},
        {"peak_memory_bytes", ops::peak_memory_bytes(plan_->runtime.device)},
        {"ranks", 1},
    };
    if (plan_->config.train.z_loss > 0) line["z_loss"] = result.z_loss;
    line.update(event.extra);
    file_.write(json_line(line));
    unlogged_ = {};
  }

  void sync() override { file_.sync(); }

 private:
  struct Totals {
    double tokens = 0;
    double seconds = 0;
    double data_wait_seconds = 0;
  };

  const Plan* plan_;
  OutputFile file_;
  double peak_tokens_per_second_;
  Totals unlogged_;
};

}  // namespace

std::unique_ptr<Observer> make_metrics_log(const Plan& plan, const RunFolder& folder,
                                           Position start) {
  return std::make_unique<MetricsLog>(plan, folder, start);
}

}  // namespace ingot::train
