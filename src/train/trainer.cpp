#include "train/trainer.h"

#include <ATen/ops/stack.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/stopwatch.h"

namespace ingot::train {
namespace {

/// From the sums [2] and the count of targets of each micro-batch.
StepResult mean_losses(const at::Tensor& sums, const std::vector<double>& targets) {
  const auto parts = sums.accessor<double, 2>();
  StepResult result{.loss_max = std::nan("")};
  for (int64_t batch = 0; batch < parts.size(0); ++batch) {
    result.loss += parts[batch][0];
    result.z_loss += parts[batch][1];
    result.loss_max = std::fmax(result.loss_max, parts[batch][0] / targets[batch]);
  }
  const double total = std::reduce(targets.begin(), targets.end());
  result.loss /= total;
  result.z_loss /= total;
  return result;
}

}  // namespace

Diverged::Diverged(int64_t step, std::string_view what)
    : std::runtime_error(fmt::format("step {}: training diverged: {}", step, what)) {}

Trainer::Trainer(const Plan& plan)
    : model(plan.shape, plan.runtime, /*training=*/true),
      optimizer(plan.config.optim, model.store(), model.ops(), plan.config.seed),
      plan_(&plan) {}

void Trainer::start_fresh() {
  if (plan_->config.model.from) {
    plan_->source.value().load_weights(model.store());
  } else {
    model.store().initialize(plan_->config.seed);
  }
}

StepResult Trainer::step(const data::Portion& rows, const std::function<void()>& before_update) {
  const RunConfig& run = plan_->config;
  const int64_t step = position.step + 1;
  const Stopwatch clock;

  std::vector<double> targets;
  for (const auto& batch : rows.batches)
    targets.push_back(static_cast<double>(batch.counted_targets()));
  // Each micro-batch is weighted by the targets of the whole step, so gradients simply add up.
  const ops::LossOptions loss{
      .scale = 1 / std::max(std::reduce(targets.begin(), targets.end()), 1.0),
      .z_loss = run.train.z_loss,
      .chunk = run.train.loss_chunk.value()};
  model.store().drop_gradients();
  ops::Tensors sums;
  for (const auto& batch : rows.batches) {
    sums.push_back(model.accumulate(batch, loss, run.train.recompute.value()));
  }

  // The step waits for a GPU only here, so the update runs while the next rows are read.
  StepResult result = mean_losses(at::stack(sums).cpu(), targets);
  const double pass_seconds = clock.seconds();
  const Activity activity("optimizer");
  const optim::GradientCheck gradients = optimizer.check_gradients();
  if (!std::isfinite(gradients.norm)) {
    throw Diverged(step, fmt::format("the gradient of {} is not finite, and the loss is {:.4g}. "
                                     "That step was not applied",
                                     gradients.bad_tensor, result.loss));
  }
  const double checked_seconds = clock.seconds();
  if (before_update) before_update();

  const Stopwatch update_clock;
  const double factor = plan_->rate_factor(step);
  const double clipping =
      run.train.clip > 0 ? std::min(1.0, run.train.clip / (gradients.norm + 1e-6)) : 1;
  optimizer.apply({step, factor, clipping, gradients.skipped});

  result.grad_norm = gradients.norm;
  result.lr = run.optim.base.lr.value() * factor;
  result.skipped_tensors = std::ssize(gradients.skipped);
  result.seconds = checked_seconds + update_clock.seconds();
  result.optimizer_seconds = result.seconds - pass_seconds;
  position = {
      .step = step,
      .rows = position.rows + run.train.batch_size.value(),
      .tokens = position.tokens + plan_->step_tokens(),
      .data = rows.position,
      .flops = position.flops + plan_->token_flops() * static_cast<double>(plan_->step_tokens()),
      .seconds = position.seconds + result.seconds,
  };
  return result;
}

void Trainer::require_finite_weights() const {
  // A whole unit at a time, since each call waits for a GPU.
  const auto is_finite = [&](const at::Tensor& weight) {
    return std::isfinite(model.ops().sum_squares(weight).item<double>());
  };
  if (std::ranges::all_of(model.store().units(), is_finite, &params::Buffers::master)) return;
  for (const auto& [name, weight] : model.store().named_weights()) {
    if (!is_finite(weight)) throw Diverged(position.step, fmt::format("{} has overflowed", name));
  }
}

}  // namespace ingot::train
