#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/keys.h"
#include "data/data_config.h"
#include "infer/evaluate.h"
#include "model/model_config.h"
#include "model/vocabulary.h"
#include "ops/runtime.h"
#include "optim/optim_config.h"
#include "optim/schedule.h"

namespace ingot::train {

enum class Recompute { kNone, kFull };
enum class ExportType { kFp32, kBf16, kFp16 };

inline std::vector<std::string> spellings(Recompute /*tag*/) { return {"none", "full"}; }
inline std::vector<std::string> spellings(ExportType /*tag*/) { return {"fp32", "bf16", "fp16"}; }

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
  config::Auto<Recompute> recompute;
  config::Auto<int64_t> loss_chunk;

  void describe(config::Keys& key);
};

struct CheckpointConfig {
  config::Auto<config::Length> every;
  int64_t keep = 2;
  config::Auto<ExportType> export_dtype;

  void describe(config::Keys& key);
};

struct ValidationConfig {
  config::Auto<config::Length> every;
  infer::ScoringConfig scoring;

  void describe(config::Keys& key);
};

struct LogConfig {
  int64_t every = 1;
  config::Auto<double> peak_flops;

  void describe(config::Keys& key);
};

/// All the keys of a run.
struct RunConfig {
  config::Auto<std::string> out;
  int64_t seed = 0;
  ops::RuntimeConfig runtime;
  model::TokenizerConfig text;
  model::ModelConfig model;
  data::DataConfig data;
  TrainConfig train;
  optim::OptimConfig optim;
  optim::ScheduleConfig schedule;
  CheckpointConfig checkpoint;
  ValidationConfig eval;
  LogConfig log;

  void describe(config::Keys& key);

  /// `out`, or the folder that it stands for when auto.
  fs::path folder() const;
};

/// The defaults with `given` over them. Of train.steps, tokens and epochs only the last given
/// stays.
RunConfig read_run_config(const config::Value& given, RunConfig defaults = {});

}  // namespace ingot::train
