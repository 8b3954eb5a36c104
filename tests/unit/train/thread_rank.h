#pragma once

#include <regex>

#include "base/units.h"
#include "model/balance.h"
#include "model/variants.h"
#include "optim/trained.h"

#include "train/layout_cases.h"

namespace ingot::test {

/// What the ranks of a case have in common.
struct LayoutPlan {
  explicit LayoutPlan(const LayoutCase& of)
      : run(of),
        shape(tiny_shape("num_attention_heads=4 num_hidden_layers=2 intermediate_size=23 " +
                         run.model->keys + (pins_choices() ? " router_bias=true" : ""))) {
    if (run.model->lora) shape.lora = run.model->lora->shape();
    units = model::Decoder::parameters(shape);
    const std::regex only(run.model->only);
    params::UnitSpec trained;
    for (const auto& unit : units) {
      for (const auto& spec : unit) {
        if (!std::regex_search(spec.name, only)) frozen.insert(spec.name);
        if (spec.is_trained(frozen)) trained.push_back(spec);
      }
    }
    optim = parsed<optim::OptimConfig>("lr=0.05; " + run.optimizer);
    // As train.precision=bf16 has it.
    if (optim.schedule_free) run.runtime.weight_type = at::kFloat;
    optim::settle(optim, trained, {.adamw = 0.05, .scale = 1},
                  run.runtime.weight_type == at::kBFloat16);
    subjects = optim::subjects_of(optim, units, frozen);
    if (shape.experts && shape.experts->router.groups > 1)
      balance.router_aux_scope = model::AuxScope::kRow;
  }

  /// In bf16, rounding decides some token's near-tie between experts in almost every run, and all
  /// that follows differs. So there, biases further apart than any scores make the choices.
  bool pins_choices() const { return run.model->has_experts && !run.is_fp32(); }

  LayoutCase run;
  model::Shape shape;
  std::vector<params::UnitSpec> units;
  params::Names frozen;
  optim::OptimConfig optim;
  std::vector<optim::Subject> subjects;
  model::BalanceConfig balance{.router_bias_rate = 0.05};
};

inline data::Batch rows_between(const data::Batch& batch, int64_t first, int64_t end) {
  const auto cut = [&](const std::vector<int32_t>& all, int64_t each) {
    return std::vector(all.begin() + first * each, all.begin() + end * each);
  };
  return {end - first,
          batch.length,
          cut(batch.inputs, batch.length),
          cut(batch.targets, batch.length),
          cut(batch.positions, batch.length),
          cut(batch.filled, 1)};
}

/// train::Trainer's step, for a rank that is a thread and so has no world.
class ThreadRank {
 public:
  static constexpr double kClip = 1e-3;
  static constexpr model::Depth kDepth{.iterations = 3, .graded = 2};

  ThreadRank(const LayoutPlan& plan, const parallel::Groups& groups,
             const parallel::ParallelConfig& habit = {})
      : model(plan.shape, plan.run.runtime, groups, habit),
        optimizer(plan.optim, model.store(), plan.run.runtime.kernels, /*seed=*/0),
        plan_(&plan) {
    model.iterations = 2;
    model.train_all_but(plan.frozen);
    auto subjects = plan.subjects;
    const auto owners = optim::owners_of(subjects, groups.mesh);
    for (size_t index = 0; index < subjects.size(); ++index) subjects[index].owner = owners[index];
    optimizer.train(subjects, 0);
  }

  const parallel::Groups& groups() const { return model.store().options().groups; }

  /// Every tensor is moved from its start, so that none hides behind a zero or a one.
  void start_fresh() const {
    model.store().fill([&](params::Parameter parameter) {
      parameter.spec.deviation = 0.25;
      params::Store::draw(parameter, /*seed=*/1);
      if (parameter.spec.kind != params::Kind::kStatistic || !plan_->pins_choices()) return;
      parameter.kept.master.copy_(at::tensor({0, 24, 3, 6, 21, 9, 12, 15}));
    });
  }

  void load(const params::SlicedFiles& files, const optim::History& history, int64_t step) {
    model.store().fill([&](const params::Parameter& parameter) {
      files.read(parameter.slice(parameter.spec.name, parameter.kept.master));
    });
    EXPECT_THAT(optimizer.load(files, history, step), testing::IsEmpty());
  }

  /// The loss, the z loss and the experts' metrics. Each pass has at most `micro_batch` rows.
  Json find_gradients(const data::Batch& batch, int64_t micro_batch, model::Recompute recompute) {
    model::Training training{.loss = {.scale = 1 / static_cast<double>(batch.counted_targets()),
                                      .z_loss = 0.01,
                                      .chunk = 5},
                             .recompute = recompute,
                             .depth = kDepth};
    if (plan_->shape.experts)
      training.balance =
          &balance_.emplace(model.shape(), model.store(), plan_->balance, batch.rows);
    const auto [first, end] = own_rows(batch);
    const int64_t passes = ceil_div(ceil_div(batch.rows, groups().data->size()), micro_batch);
    const auto rows_of_pass = [&](int64_t pass) {
      const int64_t from = std::min(first + pass * micro_batch, end);
      const int64_t to = std::min(from + micro_batch, end);
      training.last_pass = pass + 1 == passes;
      training.row_noise.clear();
      for (int64_t row = from; row < to; ++row)
        training.row_noise.push_back(Random(0, "rows").fork(row));
      return rows_between(batch, from, to);
    };
    model.store().drop_gradients();
    if (balance_ && balance_->looks_ahead() && passes > 1) {
      for (int64_t pass = 0; pass < passes; ++pass) model.look_ahead(rows_of_pass(pass), training);
    }
    const auto sums = at::zeros({2}, at::kDouble);
    for (int64_t pass = 0; pass < passes; ++pass)
      sums.add_(model.accumulate(rows_of_pass(pass), training) * training.loss.scale);
    groups().data->all_reduce(sums, parallel::Reduction::kSum).wait();
    Json metrics = balance_ ? balance_->metrics() : Json::object();
    metrics.update({{"loss", sums[0].item<double>()}, {"z_loss", sums[1].item<double>()}});
    return metrics;
  }

  void update(int64_t step, const optim::GradientCheck& check) {
    optimizer.apply({step, step, /*schedule_steps=*/10, /*rate_factor=*/1, kClip}, check);
    if (balance_) balance_->move_biases();
  }

  /// What the final weights make of a batch, of endings, and of sequences that go on.
  ops::Tensors judge(const data::Batch& batch) const {
    ops::Tensors results;
    optimizer.with_final_weights([&] {
      const auto [first, end] = own_rows(batch);
      results = {at::tensor(model.score(rows_between(batch, first, end)), at::kDouble)};
      groups().data->all_reduce(results[0], parallel::Reduction::kSum).wait();
      // The others have nothing to do, but must take part.
      const size_t count = groups().data->rank() == 0 ? 2 : 0;
      const std::vector<model::Ending> endings{{{1, 22, 3, 9}, 2}, {{1, 22, 12}, 2}};
      results.push_back(at::tensor(model.score_endings({endings.data(), count}), at::kDouble));
      std::array<model::KvCache, 2> caches;
      for (const size_t length : {3, 1}) {
        const std::vector<model::Continuation> sequences{
            {{&batch.inputs[length], length}, &caches[0]}, {{&batch.inputs[9], 1}, &caches[1]}};
        results.push_back(model.next_logits({sequences.data(), count}));
      }
    });
    return results;
  }

  model::Decoder model;
  optim::Optimizer optimizer;

 private:
  std::pair<int64_t, int64_t> own_rows(const data::Batch& batch) const {
    const auto cuts = parallel::fair_cuts(batch.rows, groups().data->size());
    return {cuts[groups().data->rank()], cuts[groups().data->rank() + 1]};
  }

  const LayoutPlan* plan_;
  std::optional<model::Balance> balance_;
};

}  // namespace ingot::test
