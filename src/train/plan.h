#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "config/changes.h"
#include "config/settings.h"
#include "data/loader.h"
#include "model/cost.h"
#include "model/folder.h"
#include "tasks/suite.h"
#include "train/freezing.h"
#include "train/memory.h"
#include "train/run_config.h"
#include "train/validation.h"

namespace ingot::train {

/// In Plan::findings: a LoRA run's base, and the tensors of it that the run trains too.
inline constexpr const char* kAdapterBase = "adapter_base";
inline constexpr const char* kTrainedBesideAdapters = "trained_beside_adapters";

/// A run with its inputs opened and checked and every `auto` chosen. No weight is allocated, and
/// nothing is written but caches.
struct Plan {
  RunConfig config;
  Json chosen = Json::object();  // by full key, the values that ingot picked
  config::ChangedKeys changed;   // from the defaults of the model's family or source
  ops::Runtime runtime;
  bool imagined = false;     // the device is not this machine's, and cannot run anything
  bool opens_inputs = true;  // if not, there is no tokenizer, data or task, and maybe no source
  Workload work;
  std::vector<Phase> phases;
  MemoryEstimate memory;
  std::optional<model::ModelFolder> source;          // of model.from or model.config
  std::shared_ptr<const text::Tokenizer> tokenizer;  // null for token files that name none
  std::unique_ptr<data::Dataset> dataset;            // null without data.train
  std::optional<data::Mixture> rows;                 // the same
  ValidationSet validation;
  ValidationSet train_sample;  // of eval.train_rows
  tasks::Suite tasks;
  std::vector<std::string> fresh_tensors;  // that options add to model.from
  bool has_source_tokens = false;          // ids mean what they do in `source`
  /// What planning found out that a resume must not find again: hub revisions, counted rows, the
  /// start of the schedule, and the steps that it keeps.
  Json findings = Json::object();

  int64_t steps() const { return config.train.steps.value(); }
  int64_t step_tokens() const {
    return config.train.batch_size.value() * config.train.seq_len.value();
  }
  /// Of one validation, with all that it scores.
  int64_t scored_tokens() const {
    return validation.tokens() + train_sample.tokens() + tasks.tokens();
  }
  parallel::Mesh mesh() const { return config.parallel.mesh(work.ranks); }
  /// For this rank.
  data::Dealing dealing() const;
  const Phase& phase_at(int64_t step) const;

  /// The step after which the schedule starts: 0, unless a branch began a new one.
  int64_t schedule_start() const { return findings.value("schedule_start", int64_t{0}); }
  /// What multiplies every group's rate.
  double rate_factor(int64_t step) const {
    return config.schedule.factor(step - schedule_start(), steps() - schedule_start());
  }
  /// Steps whose checkpoints a schedule has asked to keep.
  std::vector<int64_t> kept_steps() const {
    return findings.value("kept_steps", std::vector<int64_t>());
  }
  bool keeps(int64_t step) const { return std::ranges::count(kept_steps(), step) > 0; }
  /// Of training on one token in that step, at the depth that is to be expected.
  model::TokenFlops token_flops(int64_t step) const;
  /// What the last step spends on a token besides, to count the experts' tokens ahead.
  double look_ahead_flops() const;
  /// An InputError, with settings that would fit, if the device has too little memory.
  void require_memory() const;

  /// Every key, resolved.
  config::Value resolved() const;
  /// A few lines for people: the model, the data, the length, and what was chosen.
  std::string summary() const;
};

/// Where a run is to take place.
struct Site {
  int64_t ranks = 1;
  parallel::Seat seat;
  std::optional<double> device_bytes;  // of an imagined device for each rank
  bool runs = false;                   // in this process, so the memory must suffice
  bool fetches_weights = true;         // of a model on the hub
  bool uses_source_weights = true;     // not if a checkpoint's replace them
  std::optional<fs::path> stand_in;    // model files in place of a local source that is gone
  bool only_sizes = false;             // nothing is to be done but that, so the keys of `plan` hold

  /// That of this process.
  static Site here();
  /// This machine, with `ranks` or else as many as the keys ask for.
  static Site supposed(const config::Settings& settings, std::optional<int64_t> ranks = {});
};

/// `findings` are those of an earlier plan of the same run.
Plan make_plan(const config::Settings& settings, const Json& findings = Json::object(),
               const Site& site = Site::here());

}  // namespace ingot::train
