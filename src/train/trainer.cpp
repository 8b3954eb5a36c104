#include "train/trainer.h"

#include <ATen/ops/stack.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/stopwatch.h"
#include "base/units.h"
#include "optim/norms.h"
#include "parallel/world.h"
#include "train/micro_batches.h"

namespace ingot::train {
namespace {

/// From the sums [passes, 2] of this rank's passes, their targets, and those of all ranks.
StepResult mean_losses(const at::Tensor& sums, const std::vector<double>& counts, double targets,
                       const parallel::Mesh& mesh) {
  const auto parts = sums.accessor<double, 2>();
  std::vector<double> own{0, 0, std::nan("")};
  for (int64_t pass = 0; pass < std::ssize(counts); ++pass) {
    own[0] += parts[pass][0];
    own[1] += parts[pass][1];
    own[2] = std::fmax(own[2], parts[pass][0] / counts[pass]);
  }
  const auto all = parallel::world().share(own).every(mesh.tensor);
  return {.loss = all.sum(0) / targets,
          .loss_max = all.max(2),
          .z_loss = all.sum(1) / targets,
          .targets = targets};
}

double step_flops(const Plan& plan, int64_t step, const std::vector<model::Depth>& depths) {
  double flops = 0;
  const int64_t draws = std::ssize(depths);
  for (int64_t draw = 0; draw < draws; ++draw) {
    const int64_t rows = ceil_div(plan.config.train.batch_size.value() - draw, draws);
    const auto per_token = plan.phase_at(step).flops.total(
        static_cast<double>(depths[draw].iterations), static_cast<double>(depths[draw].graded));
    flops += per_token.full() * static_cast<double>(rows * plan.config.train.seq_len.value());
  }
  return flops;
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
    : model(plan.work.shape, plan.runtime,
            parallel::world().groups(plan.mesh(), plan.runtime.device), plan.config.parallel),
      optimizer(plan.config.optim, model.store(), plan.runtime.kernels, plan.config.seed),
      plan_(&plan) {
  model.scoring_chunk = plan.config.train.loss_chunk.value();
  model.seed = plan.config.seed;
  if (plan.work.shape.loop) model.iterations = plan.config.recurrence.eval_depths().values.back();
}

void Trainer::enter(int64_t step) {
  if (const auto& schedule = plan_->config.train.window) {
    auto ropes = plan_->work.shape.ropes;
    for (model::Rope& rope : ropes) rope = schedule->stretched(rope, step);
    model.set_window(schedule->window(step), std::move(ropes));
  }
  const Phase& phase = plan_->phase_at(step);
  if (std::exchange(phase_, &phase) == &phase) return;
  model.train_all_but(phase.frozen);
  optimizer.train(phase.subjects, position.step);
}

void Trainer::start_fresh() {
  start_at({});
  if (plan_->config.model.from) {
    plan_->source.value().load_weights(model.store(), plan_->config.seed);
  } else {
    model.store().initialize(plan_->config.seed);
  }
}

void Trainer::start_at(const Position& start) {
  position = start;
  enter(position.step);
}

std::vector<model::Depth> Trainer::draw_depths(int64_t step) const {
  if (!plan_->work.shape.loop) return {{}};
  const RunConfig& run = plan_->config;
  const model::DepthTargets targets = run.recurrence.targets(step, plan_->steps());
  std::vector<model::Depth> depths(std::min(run.recurrence.draws, run.train.batch_size.value()));
  for (int64_t draw = 0; draw < std::ssize(depths); ++draw) {
    depths[draw] = run.recurrence.draw(targets, run.seed, step, draw);
  }
  return depths;
}

StepResult Trainer::find_gradients(const data::Portion& rows, int64_t step,
                                   const std::vector<model::Depth>& depths, model::Balance* balance,
                                   const std::function<void()>& before_wait) {
  const RunConfig& run = plan_->config;
  auto by_draw = micro_batches_by_draw(rows.batches, plan_->dealing(), std::ssize(depths));
  std::vector<double> own{0};  // the targets, then the passes of each draw
  for (const auto& batch : rows.batches) own[0] += static_cast<double>(batch.counted_targets());
  for (const auto& passes : by_draw) own.push_back(static_cast<double>(passes.size()));
  const auto load = parallel::world().share(own).every(plan_->mesh().tensor);
  std::optional<model::ActivationSizes> sizes;
  if (run.log.activations && (step % run.log.every == 0 || step == plan_->steps())) sizes.emplace();
  // Each micro-batch is weighted by the targets of the whole step, so gradients simply add up.
  model::Training training{.loss = {.scale = 1 / std::max(load.sum(0), 1.0),
                                    .z_loss = run.train.z_loss,
                                    .chunk = run.train.loss_chunk.value()},
                           .recompute = run.train.recompute.value(),
                           .balance = balance};
  model.store().drop_gradients();
  const Random noise = Random(run.seed, "rows").fork(step);
  size_t passes = 0;
  for (size_t draw = 0; draw < depths.size(); ++draw) {
    // A rank with fewer passes than another makes up for them with empty ones.
    by_draw[draw].resize(static_cast<size_t>(load.max(draw + 1)));
    passes += by_draw[draw].size();
  }
  const auto for_each_pass = [&](const std::function<void(const data::Batch&)>& visit) {
    size_t left = passes;
    for (size_t draw = 0; draw < depths.size(); ++draw) {
      training.depth = depths[draw];
      for (const MicroBatch& pass : by_draw[draw]) {
        training.last_pass = --left == 0;
        training.sizes = sizes && !pass.rows.empty() ? &*sizes : nullptr;
        training.row_noise.clear();
        for (const int64_t row : pass.rows) training.row_noise.push_back(noise.fork(row));
        visit(pass.batch);
      }
    }
  };
  if (balance != nullptr && balance->looks_ahead() && passes > 1) {
    for_each_pass([&](const data::Batch& batch) { model.look_ahead(batch, training); });
  }
  ops::Tensors sums;
  std::vector<double> counts;
  for_each_pass([&](const data::Batch& batch) {
    sums.push_back(model.accumulate(batch, training));
    counts.push_back(static_cast<double>(batch.counted_targets()));
  });
  before_wait();
  // The step waits for a GPU only here, so the update runs while the next rows are read.
  StepResult result = mean_losses(at::stack(sums).cpu(), counts, load.sum(0), plan_->mesh());
  if (sizes) result.fields = mean_sizes(*sizes);
  if (balance != nullptr) result.fields.update(balance->metrics());
  if (run.train.window) result.fields["window"] = run.train.window->size(step);
  return result;
}

void Trainer::account_for_loop(const std::vector<model::Depth>& depths, optim::StepUpdate& update,
                               StepResult& result) const {
  const model::RecurrenceConfig& keys = plan_->config.recurrence;
  const auto mean = [&](int64_t model::Depth::* part) {
    int64_t sum = 0;
    for (const model::Depth& depth : depths) sum += depth.*part;
    return static_cast<double>(sum) / static_cast<double>(depths.size());
  };
  const model::DepthTargets targets = keys.targets(update.step, plan_->steps());
  result.fields.update({{"recurrence", mean(&model::Depth::iterations)},
                        {"backprop", mean(&model::Depth::graded)},
                        {"mean_recurrence", targets.mean},
                        {"max_backprop", targets.backprop}});
  if (!keys.throttle) return;
  const double factor = 1 / std::floor(mean(&model::Depth::graded));
  for (const bool loops : plan_->work.loops) update.unit_factors.push_back(loops ? factor : 1);
  result.fields["lr_loop"] = result.lr * factor;
}

StepResult Trainer::step(const data::Portion& rows, const std::function<void()>& before_update) {
  const RunConfig& run = plan_->config;
  const int64_t step = position.step + 1;
  const Stopwatch clock;
  enter(step);
  const auto depths = draw_depths(step);
  std::optional<model::Balance> balance;
  if (model.shape().experts)
    balance.emplace(model.shape(), model.store(), run.train.balance, run.train.batch_size.value());
  at::Tensor squares;
  double norm_seconds = 0;
  StepResult result = find_gradients(rows, step, depths, balance ? &*balance : nullptr, [&] {
    const Activity activity("optimizer");
    const Stopwatch norm_clock;
    squares = optimizer.gradient_squares().to(at::kCPU, at::kDouble, /*non_blocking=*/true);
    norm_seconds = norm_clock.seconds();
  });
  auto expert_choices = position.expert_choices;
  if (balance) result.fields.update(balance->add_to(expert_choices));
  const double pass_seconds = clock.seconds() - norm_seconds;

  const Activity activity("optimizer");
  const optim::GradientCheck gradients = optimizer.check_gradients(squares);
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
  result.lr = run.optim.base.lr.value() * factor;
  optim::StepUpdate update{step, step - start, plan_->steps() - start, factor, run.train.clip};
  if (plan_->work.shape.loop) account_for_loop(depths, update, result);
  optimizer.apply(update, gradients);
  if (balance) balance->move_biases();

  result.grad_norm = gradients.norm;
  result.clip_factor = update.clip_factor(gradients.norm);
  result.skipped_tensors = std::ssize(gradients.skipped);
  result.seconds = checked_seconds + update_clock.seconds();
  result.optimizer_seconds = result.seconds - pass_seconds;
  result.flops = step_flops(*plan_, step, depths);
  position = {
      .step = step,
      .rows = position.rows + run.train.batch_size.value(),
      .tokens = position.tokens + plan_->step_tokens(),
      .data = rows.position,
      .flops = position.flops + result.flops,
      .seconds = position.seconds + result.seconds,
      .expert_choices = std::move(expert_choices),
  };
  return result;
}

std::vector<double> Trainer::squared_weight_norms() const {
  ops::Tensors parts;
  for (const auto& parameter : model.store().parameters())
    parts.push_back(parameter.counted_part(parameter.kept.master));
  return optim::squared_norms(parts, *model.store().options().groups.all, optimizer.ops());
}

void Trainer::require_finite_weights() const {
  const auto squares = squared_weight_norms();
  for (size_t index = 0; index < squares.size(); ++index) {
    if (std::isfinite(squares[index])) continue;
    throw Diverged(position.step, model.store().parameters()[index].spec.name + " has overflowed");
  }
}

}  // namespace ingot::train
