#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/keys.h"
#include "data/data_config.h"
#include "model/balance_config.h"
#include "model/lora.h"
#include "model/model_config.h"
#include "model/recompute.h"
#include "model/recurrence.h"
#include "model/vocabulary.h"
#include "model/window_schedule.h"
#include "ops/runtime.h"
#include "optim/optim_config.h"
#include "optim/schedule.h"
#include "parallel/parallel_config.h"
#include "report/monitor.h"
#include "train/checkpoint_config.h"
#include "train/plan_config.h"
#include "train/validation_config.h"

namespace ingot::train {

/// The keys that are chosen to suit a rank's memory. They change neither the result nor the
/// collectives.
inline constexpr std::array<std::string_view, 3> kFittedKeys{"train.micro_batch", "train.recompute",
                                                             "train.loss_chunk"};

struct TrainConfig {
  config::Auto<int64_t> steps;
  std::optional<int64_t> tokens;
  std::optional<double> epochs;
  std::optional<int64_t> stop_at;
  config::Auto<int64_t> seq_len;
  config::Auto<int64_t> batch_size;
  config::Auto<int64_t> micro_batch;
  double clip = 1;
  double z_loss = 0;
  model::BalanceConfig balance;
  config::Auto<model::Recompute> recompute;
  config::Auto<int64_t> loss_chunk;
  std::vector<std::string> only;
  config::Length only_steps;
  std::optional<model::WindowSchedule> window;

  void describe(config::Keys& key);

  /// Whether `only` ends before the run does. `steps` must be set.
  bool thaws() const {
    return !only.empty() && only_steps.value > 0 && only_steps.steps(steps.value()) < steps;
  }
};

struct LogConfig {
  int64_t every = 1;
  bool mean = false;
  int64_t tensor_stats = 0;
  bool activations = false;
  config::Auto<double> peak_flops;
  report::LoggerConfig loggers;

  void describe(config::Keys& key);
};

struct ProfileConfig {
  int64_t every = 0;
  config::Auto<int64_t> start;
  int64_t count = 3;
  bool memory = false;

  void describe(config::Keys& key);

  bool records(int64_t step) const;
};

/// All the keys of a run.
struct RunConfig {
  config::Auto<std::string> out;
  int64_t seed = 0;
  ops::RuntimeConfig runtime;
  model::TokenizerConfig text;
  model::ModelConfig model;
  model::RecurrenceConfig recurrence;
  model::LoraConfig lora;
  data::DataConfig data;
  TrainConfig train;
  optim::OptimConfig optim;
  optim::ScheduleConfig schedule;
  parallel::ParallelConfig parallel;
  CheckpointConfig checkpoint;
  ValidationConfig eval;
  LogConfig log;
  ProfileConfig profile;
  PlanConfig plan;

  void describe(config::Keys& key);

  /// `out`, or the folder that it stands for when auto.
  fs::path folder() const;
  /// Of the weights and their gradients. Schedule-free's average needs them in fp32.
  c10::ScalarType weight_type() const {
    return runtime.precision == ops::Precision::kBf16 && !optim.schedule_free ? c10::kBFloat16
                                                                              : c10::kFloat;
  }
};

/// The defaults with `given` over them. Of train.steps, tokens and epochs only the last given
/// stays.
RunConfig read_run_config(const config::Value& given, RunConfig defaults = {});

}  // namespace ingot::train
