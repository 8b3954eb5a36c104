#include "train/trainer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/stopwatch.h"

namespace ingot::train {

Diverged::Diverged(int64_t step, std::string_view what)
    : std::runtime_error(fmt::format(
          "step {}: training diverged: {}. Nothing of this step was saved, and earlier checkpoints "
          "are intact\n  fix: lower optim.lr, and run again with --allow-change optim.lr or "
          "--restart",
          step, what)) {}

Trainer::Trainer(const Plan& plan)
    : model(plan.shape, plan.runtime, /*training=*/true),
      optimizer(plan.config.optim, model.store(), model.ops()),
      plan_(&plan) {}

void Trainer::start_fresh() {
  if (plan_->config.model.from) {
    plan_->source.value().load_weights(model.store());
  } else {
    model.store().initialize(plan_->config.seed);
  }
}

StepResult Trainer::step(const data::Portion& rows) {
  const RunConfig& run = plan_->config;
  const int64_t step = position.step + 1;
  const int64_t batch_size = run.train.batch_size.value();
  const Stopwatch clock;

  double targets = 0;
  for (const auto& batch : rows.batches) targets += static_cast<double>(batch.counted_targets());

  // Each micro-batch is weighted by the targets of the whole step, so gradients simply add up.
  const ops::LossOptions loss{.scale = 1 / std::max(targets, 1.0),
                              .z_loss = run.train.z_loss,
                              .chunk = run.train.loss_chunk.value()};
  model.store().drop_gradients();
  model::LossSums sums;
  for (const auto& batch : rows.batches) {
    sums += model.accumulate(batch, loss, run.train.recompute == Recompute::kFull);
  }

  // The step waits for a GPU only here, so the update runs while the next rows are read.
  const double norm = optimizer.gradient_norm();
  const double cross_entropy = sums.cross_entropy();
  const double z_loss = sums.z_loss();
  if (!std::isfinite(norm + cross_entropy)) {
    throw Diverged(step, fmt::format("the loss is {:.4g} and the gradient's norm is {:.4g}",
                                     cross_entropy / targets, norm));
  }
  const double factor = run.schedule.factor(step, plan_->steps());
  const double clipping = run.train.clip > 0 ? std::min(1.0, run.train.clip / (norm + 1e-6)) : 1;
  optimizer.apply({.step = step, .rate_factor = factor, .grad_scale = clipping});
  position = {step, position.rows + batch_size, position.tokens + plan_->step_tokens(),
              rows.position};

  return {.loss = cross_entropy / targets,
          .z_loss = z_loss / targets,
          .grad_norm = norm,
          .lr = run.optim.base.lr.value() * factor,
          .seconds = clock.seconds()};
}

void Trainer::require_finite_weights() const {
  for (const auto& [name, weight] : model.store().named_weights()) {
    if (!std::isfinite(model.ops().sum_squares(weight).item<double>())) {
      throw Diverged(position.step, fmt::format("{} has overflowed", name));
    }
  }
}

}  // namespace ingot::train
