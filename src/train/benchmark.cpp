#include "train/benchmark.h"

#include <algorithm>

#include "base/process.h"
#include "base/random.h"
#include "ops/bounds.h"
#include "ops/device.h"
#include "parallel/world.h"
#include "train/agreement.h"
#include "train/op_shares.h"
#include "train/trainer.h"

namespace ingot::train {
namespace {

constexpr int64_t kFewestSteps = 3;
constexpr double kUsualSeconds = 5;

data::Portion random_rows(const Plan& plan, int64_t first_row) {
  const Random random(plan.config.seed, "bench");
  const int64_t length = plan.config.train.seq_len.value();
  const data::Dealing dealing = plan.dealing();
  data::Portion portion;
  for (int64_t row = dealing.first(); row < dealing.end(); ++row) {
    if ((row - dealing.first()) % dealing.micro_batch == 0)
      portion.batches.push_back({.length = length});
    data::Batch& batch = portion.batches.back();
    ++batch.rows;
    for (int32_t column = 0; column < length; ++column) {
      const int64_t token = (first_row + row) * length + column;
      batch.inputs.push_back(static_cast<int32_t>(random.bits(token) % plan.work.shape.vocab));
      batch.targets.push_back(static_cast<int32_t>(random.bits(token + 1) % plan.work.shape.vocab));
      batch.positions.push_back(column);
    }
  }
  return portion;
}

struct Timings {
  std::vector<double> steps;
  std::vector<double> updates;
  double first_step_seconds = 0;
  int64_t resting_bytes = 0;
  int64_t tallied_steps = 0;
  std::map<std::string, ops::Tally::Row> tally;
};

Timings time_steps(const Plan& plan, const BenchmarkOptions& options) {
  Trainer trainer(plan);
  trainer.start_fresh();
  Timings timings;
  double total = 0;
  const auto enough = [&] {
    const int64_t count = std::ssize(timings.steps);
    return options.steps ? count >= *options.steps
                         : count >= kFewestSteps && total >= kUsualSeconds;
  };
  const auto take_step = [&] {
    parallel::world().begin_step(trainer.position.step + 1);
    return trainer.step(random_rows(plan, trainer.position.rows));
  };
  for (int64_t step = 0; !enough(); ++step) {
    const StepResult result = take_step();
    const auto slowest = parallel::world().share({result.seconds, result.optimizer_seconds});
    const double seconds = slowest.max(0);
    if (step == 0) timings.first_step_seconds = seconds_since_launch();
    if (step < options.warmup) continue;
    timings.steps.push_back(seconds);
    timings.updates.push_back(slowest.max(1));
    total += seconds;
  }
  timings.resting_bytes = ops::memory_in_use(plan.runtime.device);
  if (!options.profile) return timings;
  const ops::Tally tally(plan.runtime.device);
  for (; 2 * timings.tallied_steps < std::ssize(timings.steps); ++timings.tallied_steps)
    take_step();
  timings.tally = tally.rows();
  return timings;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

}  // namespace

Json run_benchmark(Plan plan, const BenchmarkOptions& options) {
  parallel::World& world = parallel::world();
  world.together([&] { plan.require_memory(); });
  world.together([&] { require_same_plan(plan, 0); });
  // The number of steps is not known beforehand, so no schedule fits it.
  plan.config.schedule = {.name = "constant"};
  const Timings timings = time_steps(plan, options);
  const int64_t peak_memory = ops::peak_memory_bytes(plan.runtime.device);

  double gemm_rate = 0;
  const int64_t least = ops::efficient_gemm_size(plan.runtime.device);
  for (const int64_t size : {least, 2 * least}) {
    gemm_rate = std::max(gemm_rate, ops::measure_gemm_rate(size, plan.runtime.compute_type,
                                                           plan.runtime.device, /*seconds=*/0.4));
  }
  const auto all = world.share(
      {gemm_rate, static_cast<double>(peak_memory), static_cast<double>(timings.resting_bytes)});
  const double seconds = median(timings.steps);
  const double speed = static_cast<double>(plan.step_tokens()) / seconds;
  Json figures{
      {"tokens_per_second", speed},
      {"flops_per_second", speed * plan.token_flops(1).causal()},
      {"gemm_flops_per_second", all.sum(0)},
      {"peak_memory_bytes", static_cast<int64_t>(all.max(1))},
      {"resting_memory_bytes", static_cast<int64_t>(all.max(2))},
      {"first_step_seconds", timings.first_step_seconds},
      {"step_seconds", seconds},
      {"optimizer_seconds", median(timings.updates)},
      {"steps", timings.steps.size()},
      {"ranks", plan.work.ranks},
      {"precision", config::spelling(plan.config.runtime.precision.value())},
      {"device", config::spelling(plan.config.runtime.device.value())},
      {"threads", plan.config.runtime.threads.value()},
  };
  if (!options.profile) return figures;
  const auto memory = ops::measure_memory_rates(plan.runtime.device, /*seconds=*/0.8);
  const auto rates = world.share({memory.any, memory.reading});
  figures["memory_bytes_per_second"] = rates.sum(0);
  figures["read_bytes_per_second"] = rates.sum(1);
  figures["profile"] = op_shares(timings.tally, timings.tallied_steps, {gemm_rate, memory.any});
  return figures;
}

}  // namespace ingot::train
