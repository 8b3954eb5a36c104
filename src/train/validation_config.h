#pragma once

#include "config/keys.h"
#include "infer/evaluate.h"
#include "tasks/task_config.h"

namespace ingot::train {

/// The keys under `eval` of a run.
struct ValidationConfig {
  config::Auto<config::Length> every;
  config::Auto<bool> at_start;
  infer::ScoringConfig scoring;
  int64_t train_rows = 0;
  tasks::NamedTasks tasks;

  void describe(config::Keys& key);
};

}  // namespace ingot::train
