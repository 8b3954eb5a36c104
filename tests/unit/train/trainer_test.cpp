#include "train/trainer.h"

#include "base/memory_pool.h"
#include "support/scratch.h"
#include "support/tensors.h"

namespace ingot::test {
namespace {

train::Plan plan_with(const std::vector<std::string>& arguments) {
  config::Settings settings;
  settings.add_file(INGOT_SOURCE_DIR "/tests/reference/cases/llama-adamw/run.yaml");
  settings.add_arguments(arguments);
  return train::make_plan(settings);
}

data::Portion first_rows(const train::Plan& plan) {
  return data::Loader(*plan.rows, plan.dealing()).next().value();
}

/// Row r counts only its first `counted[r]` targets.
train::StepResult first_step(const std::vector<std::string>& arguments,
                             const std::vector<int64_t>& counted) {
  const auto plan = plan_with(arguments);
  train::Trainer trainer(plan);
  trainer.start_fresh();
  auto rows = first_rows(plan);
  int64_t token = 0;
  for (auto& batch : rows.batches) {
    for (int32_t& target : batch.targets) {
      if (token % batch.length >= counted.at(token / batch.length)) target = data::kIgnored;
      ++token;
    }
  }
  return trainer.step(rows);
}

TEST(Trainer, AccumulationWeighsEveryTargetAlike) {
  const auto whole = first_step({"train.micro_batch=4"}, {1, 31, 0, 9});
  for (const char* split : {"train.micro_batch=1", "train.micro_batch=3"}) {
    const auto parts = first_step({split}, {1, 31, 0, 9});
    EXPECT_NEAR(parts.loss, whole.loss, 1e-6);
    EXPECT_NEAR(parts.grad_norm, whole.grad_norm, 1e-5);
  }
}

TEST(Trainer, AStepWithNoTargetHasNoLossAndNoGradient) {
  const auto result = first_step({}, {0, 0, 0, 0});
  EXPECT_TRUE(std::isnan(result.loss));
  EXPECT_EQ(result.grad_norm, 0);
}

TEST(Trainer, ANonFiniteGradientIsNeverApplied) {
  const auto plan = plan_with({});
  train::Trainer trainer(plan);
  trainer.start_fresh();
  const auto& parameters = trainer.model.store().parameters();
  parameters.back().kept.master[0] = std::numeric_limits<float>::infinity();
  const auto before = parameters[1].kept.master.clone();
  EXPECT_THROW(trainer.step(first_rows(plan)), train::Diverged);
  EXPECT_TRUE(parameters[1].kept.master.equal(before));
  EXPECT_EQ(trainer.position.step, 0);
}

TEST(Trainer, ASteadyStepTakesNothingFromTheSystemAndKeepsNothing) {
  for (const char* variant :
       {"train.recompute=none", "train.recompute=full", "train.kernels=reference",
        "parallel.offload=true", "optim.name=muon"}) {
    const auto plan = plan_with({variant});
    train::Trainer trainer(plan);
    trainer.start_fresh();
    trainer.step(first_rows(plan));
    const auto before = MemoryPool::global().stats();
    for (int step = 0; step < 5; ++step) trainer.step(first_rows(plan));
    EXPECT_GT(before.in_use, 0);
    EXPECT_EQ(MemoryPool::global().stats().in_use, before.in_use) << variant;
    EXPECT_EQ(MemoryPool::global().stats().system_allocations, before.system_allocations)
        << variant;
  }
}

TEST(Trainer, AFrozenTensorKeepsItsBitsAndTheOthersTheirGradients) {
  const auto whole_plan = plan_with({"optim.lr=0"});
  train::Trainer whole(whole_plan);
  whole.start_fresh();
  whole.step(first_rows(whole_plan));
  for (const char* variant : {"parallel.offload=false", "parallel.offload=true"}) {
    const auto plan = plan_with(
        {"train.only=[1.self_attn.k_proj, model.norm]", "train.kernels=reference", variant});
    train::Trainer partial(plan);
    partial.start_fresh();
    partial.step(first_rows(plan));
    EXPECT_EQ(partial.optimizer.state_to_save().size(), 4);
    EXPECT_LT(partial.position.flops, 0.6 * whole.position.flops);
    for (const auto& parameter : partial.model.store().parameters()) {
      const auto& other = whole.model.store().parameter(parameter.spec.name).kept;
      EXPECT_EQ(parameter.kept.master.equal(other.master), !parameter.is_trained())
          << parameter.spec.name;
      EXPECT_TRUE(!parameter.is_trained() || close(parameter.kept.grad, other.grad, 1e-5));
    }
  }
}

TEST(Plan, TheLastLengthGivenWins) {
  EXPECT_EQ(plan_with({"train.tokens=1k"}).steps(), 8);
  EXPECT_EQ(plan_with({"train.tokens=1k", "train.steps=3"}).steps(), 3);
  const auto plan = plan_with({"train.tokens=1k", "train.epochs=2", "train.batch_size=1"});
  EXPECT_EQ(plan.steps(), 2 * plan.rows->rows_per_epoch());
}

TEST(Plan, ShortOfMemoryItSplitsTheBatchAndThenRecomputes) {
  auto plan = plan_with({"train.batch_size=8"});
  const auto fitted = [&](double available, config::Auto<int64_t> rows = {}) {
    train::RunConfig run = plan.config;
    run.train.micro_batch = rows;
    run.train.recompute.reset();
    plan.work.available = available;
    const auto memory = train::fit_memory(run, plan.work);
    return std::tuple(run.train.micro_batch.value(), run.train.recompute.value(), memory.total());
  };
  const double two_rows = std::get<2>(fitted(1e12, 2));
  EXPECT_THAT(fitted(1e12), testing::FieldsAre(8, model::Recompute::none(), testing::_));
  EXPECT_THAT(fitted(two_rows / 0.8 + 1),
              testing::FieldsAre(2, model::Recompute::none(), two_rows));
  EXPECT_THAT(fitted(1), testing::FieldsAre(1, model::Recompute::full(), testing::_));
  plan.work.available = 1e6;
  EXPECT_THAT([&] { plan.require_memory(); }, refuses("needs about", "1.00 MB"));
}

}  // namespace
}  // namespace ingot::test
