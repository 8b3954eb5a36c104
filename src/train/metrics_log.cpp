#include "train/metrics_log.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/bounds.h"
#include "ops/device.h"
#include "parallel/world.h"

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
      peak_flops_(parallel::world().share({peak_flops(plan)}).sum(0)),
      capacity_(plan.runtime.memory_bytes),
      memory_(plan.runtime.device),
      sent_bytes_(parallel::world().sent_bytes()) {
  if (parallel::world().leads()) journal_.emplace(folder.metrics());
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
  if (journal_) journal_->append(line);
}

void MetricsLog::add(const StepEvent& event) {
  sums_ = {sums_.steps + 1, sums_.loss + event.result.loss,
           sums_.grad_norm + event.result.grad_norm};
  totals_.tokens += static_cast<double>(plan_->step_tokens());
  totals_.flops += event.result.flops;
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

Json MetricsLog::cost_fields() {
  enum Column { kWait, kPeak, kPeakShare, kReserved, kReservedShare, kFailed, kSent };
  parallel::World& world = parallel::world();
  const ops::MemoryUse use = memory_.read();
  const auto peak = static_cast<double>(use.peak_bytes);
  const auto reserved = static_cast<double>(use.reserved_bytes);
  const int64_t sent = world.sent_bytes() - sent_bytes_;
  sent_bytes_ += sent;
  const auto all = world.share({totals_.data_wait_seconds, peak, peak / capacity_, reserved,
                                reserved / capacity_, static_cast<double>(use.failed_allocations),
                                static_cast<double>(sent)});
  const double mean_wait = all.sum(kWait) / world.size();
  Json fields{
      {"tokens_per_second", totals_.tokens / totals_.seconds},
      {"mfu", totals_.flops / totals_.seconds / peak_flops_},
      {"data_wait_seconds", all.max(kWait)},
      {"data_wait_mean_seconds", mean_wait},
      {"data_wait_share", mean_wait / totals_.seconds},
      {"peak_memory_bytes", static_cast<int64_t>(all.max(kPeak))},
      {"peak_memory_share", all.max(kPeakShare)},
      {"reserved_memory_bytes", static_cast<int64_t>(all.max(kReserved))},
      {"reserved_memory_share", all.max(kReservedShare)},
      {"failed_allocations", static_cast<int64_t>(all.max(kFailed))},
  };
  if (world.size() > 1) fields["sent_bytes"] = static_cast<int64_t>(all.sum(kSent)) / world.size();
  return fields;
}

Json MetricsLog::padding_fields() const {
  const auto all = parallel::world()
                       .share({totals_.rows, totals_.lengths, totals_.squared_lengths})
                       .every(plan_->mesh().tensor);
  const double rows = all.sum(0);
  const double mean = all.sum(1) / rows;
  const double spread = std::max(all.sum(2) - all.sum(1) * mean, 0.0);
  return {{"padding/efficiency", mean / static_cast<double>(plan_->rows->seq_len())},
          {"padding/avg_length", mean},
          {"padding/std_length", std::sqrt(spread / std::max(rows - 1, 1.0))}};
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
      {"clip_factor", result.clip_factor},
      {"lr", result.lr},
      {"targets", static_cast<int64_t>(result.targets)},
      {"step_seconds", result.seconds + event.data_wait_seconds},
      {"optimizer_seconds", result.optimizer_seconds},
      {"ranks", plan_->work.ranks},
  };
  if (run.train.z_loss > 0) line["z_loss"] = result.z_loss;
  if (result.skipped_tensors > 0) line["skipped_tensors"] = result.skipped_tensors;
  for (const Json& fields : {cost_fields(), event.rows.metrics}) line.update(fields);
  line.update(result.fields);
  if (plan_->rows->pads()) line.update(padding_fields());
  line.update(event.extra);
  line.update(annotations_);
  if (journal_) journal_->append(line);
  annotations_.clear();
  sums_ = {};
  totals_ = {};
}

}  // namespace ingot::train
