#include <algorithm>
#include <cmath>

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

/// Of rows without their padding.
struct RowLengths {
  double rows = 0;
  double sum = 0;
  double squares = 0;

  void add(const std::vector<int32_t>& lengths) {
    for (const double length : lengths) {
      rows += 1;
      sum += length;
      squares += length * length;
    }
  }

  Json metrics(int64_t seq_len) const {
    const double variance = std::max(squares - sum * sum / rows, 0.0) / std::max(rows - 1, 1.0);
    return {{"padding/efficiency", sum / (rows * static_cast<double>(seq_len))},
            {"padding/avg_length", sum / rows},
            {"padding/std_length", std::sqrt(variance)}};
  }
};

class MetricsLog final : public Observer {
 public:
  MetricsLog(const Plan& plan, const RunFolder& folder, const Position& start)
      : plan_(&plan),
        file_(rewound(folder.metrics(), start.step), OutputFile::Mode::kAppend),
        peak_tokens_per_second_(
            peak_flops(plan) /
            model::token_flops(plan.shape, plan.config.train.seq_len.value()).full()) {}

  void after_step(StepEvent& event) override {
    const StepResult& result = event.result;
    unlogged_.tokens += static_cast<double>(plan_->step_tokens());
    unlogged_.seconds += result.seconds + event.data_wait_seconds;
    unlogged_.data_wait_seconds += event.data_wait_seconds;
    for (const auto& batch : event.rows.batches) unlogged_.lengths.add(batch.filled);
    if (!event.due(plan_->config.log.every) && !event.last && event.extra.empty()) return;

    const Position& at = event.trainer.position;
    const double speed = unlogged_.tokens / unlogged_.seconds;
    Json line{
        {"step", at.step},
        {"tokens", at.tokens},
        {"rows", at.rows},
        {"loss", result.loss},
        {"grad_norm", result.grad_norm},
        {"lr", result.lr},
        {"tokens_per_second", speed},
        {"mfu", speed / peak_tokens_per_second_},
        {"step_seconds", result.seconds + event.data_wait_seconds},
        {"data_wait_seconds", unlogged_.data_wait_seconds},
        {"peak_memory_bytes", ops::peak_memory_bytes(plan_->runtime.device)},
        {"ranks", 1},
    };
    if (plan_->config.train.z_loss > 0) line["z_loss"] = result.z_loss;
    line.update(event.rows.metrics);
    if (plan_->rows->pads()) line.update(unlogged_.lengths.metrics(plan_->rows->seq_len()));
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
    RowLengths lengths;
  };

  const Plan* plan_;
  OutputFile file_;
  double peak_tokens_per_second_;
  Totals unlogged_;
};

}  // namespace

std::unique_ptr<Observer> make_metrics_log(const Plan& plan, const RunFolder& folder,
                                           const Position& start) {
  return std::make_unique<MetricsLog>(plan, folder, start);
}

}  // namespace ingot::train
