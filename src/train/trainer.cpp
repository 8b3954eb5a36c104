#include "train/trainer.h"

#include <ATen/ops/stack.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/stopwatch.h"
#include "optim/norms.h"
#include "parallel/world.h"

namespace ingot::train {
namespace {

/// From the sums [passes, 2] of this rank's micro-batches, and the targets of all ranks.
StepResult mean_losses(const at::Tensor& sums, const std::vector<data::Batch>& batches,
                       double targets) {
  const auto parts = sums.accessor<double, 2>();
  std::vector<double> own{0, 0, std::nan("")};
  for (int64_t batch = 0; batch < std::ssize(batches); ++batch) {
    own[0] += parts[batch][0];
    own[1] += parts[batch][1];
    own[2] =
        std::fmax(own[2], parts[batch][0] / static_cast<double>(batches[batch].counted_targets()));
  }
  const auto all = parallel::world().share(own);
  return {.loss = all.sum(0) / targets, .loss_max = all.max(2), .z_loss = all.sum(1) / targets};
}

Json mean_sizes(const model::ActivationSizes& sizes) {
  const auto all = parallel::world().share(sizes.totals());
  Json fields;
  for (size_t kind = 0; kind < model::ActivationSizes::kNames.size(); ++kind) {
    fields[fmt::format("act/{}", model::ActivationSizes::kNames.at(kind))] =
        all.sum(2 * kind) / all.sum(2 * kind + 1);
  }
  return fields;
}

}  // namespace

Diverged::Diverged(int64_t step, std::string_view what)
    : std::runtime_error(fmt::format("step {}: training diverged: {}", step, what)) {}

Trainer::Trainer(const Plan& plan)
    : model(plan.work.shape, plan.runtime, parallel::world().groups(plan.mesh()),
            plan.config.parallel),
      optimizer(plan.config.optim, model.store(), plan.runtime.kernels, plan.config.seed),
      plan_(&plan) {
  model.scoring_chunk = plan.config.train.loss_chunk.value();
}

void Trainer::enter_phase(int64_t step) {
  const Phase& phase = plan_->phase_at(step);
  if (std::exchange(phase_, &phase) == &phase) return;
  model.train_all_but(phase.frozen);
  optimizer.train(phase.subjects, position.step);
}

void Trainer::start_fresh() {
  start_at({});
  if (plan_->config.model.from) {
    plan_->source.value().load_weights(model.store());
  } else {
    model.store().initialize(plan_->config.seed);
  }
}

void Trainer::start_at(const Position& start) {
  position = start;
  enter_phase(position.step);
}

StepResult Trainer::find_gradients(const data::Portion& rows, int64_t step) {
  const RunConfig& run = plan_->config;
  int64_t counted = 0;
  for (const auto& batch : rows.batches) counted += batch.counted_targets();
  const auto load = parallel::world().share(
      {static_cast<double>(counted), static_cast<double>(rows.batches.size())});
  const auto passes = static_cast<size_t>(load.max(1));
  std::optional<model::ActivationSizes> sizes;
  if (run.log.activations && (step % run.log.every == 0 || step == plan_->steps())) sizes.emplace();
  // Each micro-batch is weighted by the targets of the whole step, so gradients simply add up.
  model::Training training{.loss = {.scale = 1 / std::max(load.sum(0), 1.0),
                                    .z_loss = run.train.z_loss,
                                    .chunk = run.train.loss_chunk.value()},
                           .recompute = run.train.recompute.value(),
                           .sizes = sizes ? &*sizes : nullptr};
  model.store().drop_gradients();
  const data::Batch no_rows;
  ops::Tensors sums;
  for (size_t pass = 0; pass < passes; ++pass) {
    training.last_pass = pass + 1 == passes;
    sums.push_back(
        model.accumulate(pass < rows.batches.size() ? rows.batches[pass] : no_rows, training));
  }
  // The step waits for a GPU only here, so the update runs while the next rows are read.
  StepResult result = mean_losses(at::stack(sums).cpu(), rows.batches, load.sum(0));
  if (sizes) result.activations = mean_sizes(*sizes);
  return result;
}

StepResult Trainer::step(const data::Portion& rows, const std::function<void()>& before_update) {
  const RunConfig& run = plan_->config;
  const int64_t step = position.step + 1;
  const Stopwatch clock;
  enter_phase(step);
  StepResult result = find_gradients(rows, step);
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
  const int64_t start = plan_->schedule_start();
  optimizer.apply({step, step - start, plan_->steps() - start, factor, run.train.clip}, gradients);

  result.grad_norm = gradients.norm;
  result.lr = run.optim.base.lr.value() * factor;
  result.skipped_tensors = std::ssize(gradients.skipped);
  result.seconds = checked_seconds + update_clock.seconds();
  result.optimizer_seconds = result.seconds - pass_seconds;
  result.flops = plan_->token_flops(step).full() * static_cast<double>(plan_->step_tokens());
  position = {
      .step = step,
      .rows = position.rows + run.train.batch_size.value(),
      .tokens = position.tokens + plan_->step_tokens(),
      .data = rows.position,
      .flops = position.flops + result.flops,
      .seconds = position.seconds + result.seconds,
  };
  return result;
}

std::vector<double> Trainer::squared_weight_norms() const {
  ops::Tensors parts;
  for (const auto& parameter : model.store().parameters()) parts.push_back(parameter.kept.master);
  return optim::squared_norms(parts, model.store().options().groups, optimizer.ops());
}

void Trainer::require_finite_weights() const {
  const auto squares = squared_weight_norms();
  for (size_t index = 0; index < squares.size(); ++index) {
    if (std::isfinite(squares[index])) continue;
    throw Diverged(position.step, model.store().parameters()[index].spec.name + " has overflowed");
  }
}

}  // namespace ingot::train
