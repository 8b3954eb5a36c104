#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "train/trainer.h"

// Finding, verifying, loading and pruning checkpoints. All ranks find one together, and each
// verifies some of its files.
namespace ingot::train {

struct Checkpoint {
  fs::path folder;
  Position position;
  Json config;    // every key, resolved
  Json chosen;    // Plan::chosen
  Json findings;  // Plan::findings
  std::string data_fingerprint;
  optim::History history;
  parallel::Mesh mesh;  // that wrote it
  /// The tensors in their order, each with what a saved model multiplies it by.
  Json export_scales;
  std::vector<std::string> files;
  Json log;                    // MetricsLog::state
  std::string writer;          // the version and the commit, for people
  std::string writer_sources;  // version::kSources

  /// `kind` is checkpoint_format::kWeights or kOptimizer.
  params::SlicedFiles open(const std::string& kind) const;
};

fs::path checkpoint_folder(const fs::path& checkpoints, int64_t step);
/// Whether it looks like one, whole or not.
bool is_checkpoint(const fs::path& folder);

/// The newest checkpoint whose checksums hold, if there is any checkpoint. Warns of damaged ones.
/// If all are damaged, or one is from a later format, that is an InputError.
std::optional<Checkpoint> newest_checkpoint(const fs::path& checkpoints);

/// The checkpoint that a user means by `source`: its folder, OWNER/NAME@step-N on the hub, or a run
/// for its newest or that of `step`. Anything else is an InputError.
Checkpoint find_checkpoint(const fs::path& source, std::optional<int64_t> step = {});

/// A sentence that names the newest checkpoint up to `step`, or says that there is none.
std::string name_last_checkpoint(const fs::path& checkpoints, int64_t step);

/// Renames those after `step`, which a resume has passed over, so that they push no good one out.
void set_aside_damaged(const fs::path& checkpoints, int64_t step);

/// Removes those before `step` that are neither among the newest `keep` nor milestones, nor kept by
/// the schedule. One that cannot be removed costs a warning.
void prune_checkpoints(const fs::path& checkpoints, int64_t step, const Plan& plan);

/// Warns if other code than this wrote it.
void compare_writer(const Checkpoint& checkpoint);

/// Whether it has exactly these parameters.
bool holds_parameters(const Checkpoint& checkpoint, const std::vector<params::UnitSpec>& units);

/// Reads what this rank keeps, whatever the layout and the precision were. Without `optimizer`,
/// that starts afresh.
void load_checkpoint(const Checkpoint& checkpoint, Trainer& trainer, bool optimizer = true);

}  // namespace ingot::train
