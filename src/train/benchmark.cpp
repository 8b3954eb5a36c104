#include "train/benchmark.h"

#include <algorithm>

#include "base/process.h"
#include "base/random.h"
#include "model/cost.h"
#include "ops/device.h"
#include "ops/gemm.h"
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
  for (int64_t row = 0; row < dealing.batch_size; ++row) {
    if (row % dealing.micro_batch == 0) portion.batches.push_back({.length = length});
    data::Batch& batch = portion.batches.back();
    ++batch.rows;
    for (int32_t column = 0; column < length; ++column) {
      const int64_t token = (first_row + row) * length + column;
      batch.inputs.push_back(static_cast<int32_t>(random.bits(token) % plan.shape.vocab));
      batch.targets.push_back(static_cast<int32_t>(random.bits(token + 1) % plan.shape.vocab));
      batch.positions.push_back(column);
    }
  }
  return portion;
}

struct Timings {
  std::vector<double> steps;
  double first_step_seconds = 0;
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
  for (int64_t step = 0; !enough(); ++step) {
    const double seconds = trainer.step(random_rows(plan, trainer.position.rows)).seconds;
    if (step == 0) timings.first_step_seconds = seconds_since_launch();
    if (step < options.warmup) continue;
    timings.steps.push_back(seconds);
    total += seconds;
  }
  return timings;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

}  // namespace

Json run_benchmark(Plan plan, const BenchmarkOptions& options) {
  plan.require_memory();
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
  const double seconds = median(timings.steps);
  const double speed = static_cast<double>(plan.step_tokens()) / seconds;
  return {
      {"tokens_per_second", speed},
      {"flops_per_second",
       speed * model::token_flops(plan.shape, plan.config.train.seq_len.value()).causal()},
      {"gemm_flops_per_second", gemm_rate},
      {"peak_memory_bytes", peak_memory},
      {"first_step_seconds", timings.first_step_seconds},
      {"step_seconds", seconds},
      {"steps", timings.steps.size()},
      {"precision", config::spelling(plan.config.runtime.precision.value())},
      {"device", config::spelling(plan.config.runtime.device.value())},
      {"threads", plan.config.runtime.threads.value()},
  };
}

}  // namespace ingot::train
