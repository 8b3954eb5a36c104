#include "train/metrics_log.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/device.h"
#include "ops/gemm.h"

namespace ingot::train {
namespace {

/// Dense bf16 FLOP/s as their makers give them, by a part of the name. The first that fits counts.
constexpr std::array<std::pair<std::string_view, double>, 6> kPeaks{{
    {"A100", 312e12},
    {"H100 PCIe", 756e12},
    {"H100 80GB HBM3", 989e12},
    {"H100 SXM", 989e12},
    {"NVIDIA B200", 2250e12},
    {"NVIDIA A10 ", 125e12},
}};

double peak_flops(const Plan& plan) {
  if (plan.config.log.peak_flops) return *plan.config.log.peak_flops;
  const ops::Runtime& runtime = plan.runtime;
  const auto name = ops::device_name(runtime.device) + " ";
  for (const auto& [part, peak] : kPeaks) {
    if (runtime.compute_type == at::kBFloat16 && name.find(part) != std::string::npos) return peak;
  }
  return ops::measure_gemm_rate(ops::efficient_gemm_size(runtime.device), runtime.compute_type,
                                runtime.device, /*seconds=*/0.1);
}

}  // namespace

MetricsLog::MetricsLog(const Plan& plan, const RunFolder& folder, const Json& state)
    : plan_(&plan),
      journal_(folder.metrics()),
      peak_flops_(peak_flops(plan)),
      capacity_(ops::memory_bytes(plan.runtime.device)),
      memory_(plan.runtime.device) {
  // JSON has null for a sum that is not finite.
  const auto number = [&](const char* name) {
    return state.at(name).is_number() ? state.at(name).get<double>() : std::nan("");
  };
  if (!state.is_null()) sums_ = {number("steps"), number("loss"), number("grad_norm")};
}

Json MetricsLog::state() const {
  return {{"steps", sums_.steps}, {"loss", sums_.loss}, {"grad_norm", sums_.grad_norm}};
}

void MetricsLog::log_start(const Json& metrics) {
  Json line{{"step", 0}, {"tokens", 0}, {"flops", 0}, {"seconds", 0}};
  line.update(metrics);
  journal_.append(line);
}

void MetricsLog::add(const StepEvent& event) {
  sums_ = {sums_.steps + 1, sums_.loss + event.result.loss,
           sums_.grad_norm + event.result.grad_norm};
  totals_.tokens += static_cast<double>(plan_->step_tokens());
  totals_.seconds += event.result.seconds + event.data_wait_seconds;
  totals_.data_wait_seconds += event.data_wait_seconds;
  for (const auto& batch : event.rows.batches) {
    for (const double length : batch.filled) {
      totals_.rows += 1;
      totals_.lengths += length;
      totals_.squared_lengths += length * length;
    }
  }
}

Json MetricsLog::speed_fields() const {
  const double speed = totals_.tokens / totals_.seconds;
  return {
      {"tokens_per_second", speed},
      {"mfu", speed * plan_->token_flops() / peak_flops_},
      {"data_wait_seconds", totals_.data_wait_seconds},
      {"data_wait_mean_seconds", totals_.data_wait_seconds},
      {"data_wait_share", totals_.data_wait_seconds / totals_.seconds},
  };
}

Json MetricsLog::memory_fields() {
  const ops::MemoryUse use = memory_.read();
  return {
      {"peak_memory_bytes", use.peak_bytes},
      {"peak_memory_share", static_cast<double>(use.peak_bytes) / capacity_},
      {"reserved_memory_bytes", use.reserved_bytes},
      {"reserved_memory_share", static_cast<double>(use.reserved_bytes) / capacity_},
      {"failed_allocations", use.failed_allocations},
  };
}

Json MetricsLog::padding_fields() const {
  const double mean = totals_.lengths / totals_.rows;
  const double spread = std::max(totals_.squared_lengths - totals_.lengths * mean, 0.0);
  return {{"padding/efficiency", mean / static_cast<double>(plan_->rows->seq_len())},
          {"padding/avg_length", mean},
          {"padding/std_length", std::sqrt(spread / std::max(totals_.rows - 1, 1.0))}};
}

void MetricsLog::after_step(StepEvent& event) {
  add(event);
  const RunConfig& run = plan_->config;
  if (!event.due(run.log.every) && !event.last && event.extra.empty()) return;

  const StepResult& result = event.result;
  const Position& at = event.trainer.position;
  Json line{
      {"step", at.step},
      {"tokens", at.tokens},
      {"rows", at.rows},
      {"flops", at.flops},
      {"seconds", at.seconds},
      {"loss", run.log.mean ? sums_.loss / sums_.steps : result.loss},
      {"loss_max", result.loss_max},
      {"grad_norm", run.log.mean ? sums_.grad_norm / sums_.steps : result.grad_norm},
      {"lr", result.lr},
      {"step_seconds", result.seconds + event.data_wait_seconds},
      {"optimizer_seconds", result.optimizer_seconds},
      {"ranks", 1},
  };
  if (run.train.z_loss > 0) line["z_loss"] = result.z_loss;
  if (result.skipped_tensors > 0) line["skipped_tensors"] = result.skipped_tensors;
  for (const Json& fields : {speed_fields(), memory_fields(), event.rows.metrics})
    line.update(fields);
  if (plan_->rows->pads()) line.update(padding_fields());
  line.update(event.extra);
  line.update(annotations_);
  journal_.append(line);
  annotations_.clear();
  sums_ = {};
  totals_ = {};
}

}  // namespace ingot::train
