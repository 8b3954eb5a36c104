#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "train/trainer.h"

// Finding, verifying, loading and pruning checkpoints.
namespace ingot::train {

struct Checkpoint {
  fs::path folder;
  Position position;
  Json config;    // every key, resolved
  Json chosen;    // Plan::chosen
  Json findings;  // Plan::findings
  std::string data_fingerprint;
  std::map<std::string, int64_t> missed_steps;  // Optimizer::missed_steps
  Json log;                                     // MetricsLog::state
  std::string writer;                           // the version and the commit, for people
  std::string writer_sources;                   // version::kSources
};

fs::path checkpoint_folder(const fs::path& checkpoints, int64_t step);

/// The newest checkpoint whose checksums hold, if there is any checkpoint. Warns of damaged ones.
/// If all are damaged, or one is from a later format, that is an InputError.
std::optional<Checkpoint> newest_checkpoint(const fs::path& checkpoints);

/// The checkpoint that a user means by `path`: its folder, or a run for its newest or that of
/// `step`. Anything else is an InputError.
Checkpoint find_checkpoint(const fs::path& path, std::optional<int64_t> step = {});

/// A sentence that names the newest checkpoint up to `step`, or says that there is none.
std::string name_last_checkpoint(const fs::path& checkpoints, int64_t step);

/// Renames those after `step`, which a resume has passed over, so that they push no good one out.
void set_aside_damaged(const fs::path& checkpoints, int64_t step);

/// Removes those before `step` that are neither among the newest `keep` nor milestones. One that
/// cannot be removed costs a warning.
void prune_checkpoints(const fs::path& checkpoints, int64_t step, const CheckpointConfig& config);

/// Warns if other code than this wrote it.
void compare_writer(const Checkpoint& checkpoint);

/// Whether it has exactly these parameters.
bool holds_parameters(const Checkpoint& checkpoint, const std::vector<params::UnitSpec>& units);

/// Converts between precisions. Without `optimizer`, that starts afresh.
void load_checkpoint(const Checkpoint& checkpoint, Trainer& trainer, bool optimizer = true);

}  // namespace ingot::train
