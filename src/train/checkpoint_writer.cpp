#include "train/checkpoint_writer.h"

#include <algorithm>
#include <set>

#include "base/checksum.h"
#include "base/process.h"
#include "base/version.h"
#include "train/checkpoint_format.h"
#include "train/export.h"

namespace ingot::train {

namespace format = checkpoint_format;

CheckpointWriter::CheckpointWriter(const Plan& plan, const Trainer& trainer, const Json& log_state)
    : model_(model_to_save(plan, trainer)),
      manifest_({
          {"format_version", format::kVersion},
          {"ingot_version", version::kNumber},
          {"ingot_commit", version::kCommit},
          {"ingot_sources", version::kSources},
          {"step", trainer.position.step},
          {"rows", trainer.position.rows},
          {"tokens", trainer.position.tokens},
          {"flops", trainer.position.flops},
          {"seconds", trainer.position.seconds},
          {"data_position", trainer.position.data},
          {"data_fingerprint", plan.dataset->fingerprint()},
          {"missed_steps", trainer.optimizer.missed_steps},
          {"log", log_state},
          {"config", config::to_json(plan.resolved())},
          {"chosen", plan.chosen},
          {"findings", plan.findings},
      }),
      weights_(trainer.model.store().named_weights()),
      optimizer_(trainer.optimizer.state()) {}

void CheckpointWriter::fill(const fs::path& folder) {
  weights_.write(folder / format::kWeights);
  optimizer_.write(folder / format::kOptimizer);
  fs::create_directory(folder / format::kModelFiles);
  model::write_model_files(folder / format::kModelFiles, model_);

  std::set<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files.insert(entry.path());
  }
  for (const auto& file : files) {
    manifest_["files"][file.lexically_relative(folder).string()] = file_checksum(file);
  }
  const auto own = checksum(json_line(manifest_));
  manifest_["checksum"] = own;
  write_file_atomically(folder / format::kManifest, json_page(manifest_));
}

void CheckpointWriter::write(const fs::path& folder) {
  try {
    StagedFolder staged(folder);
    fill(staged.path());
    staged.commit();
  } catch (...) {
    weights_.abandon();
    optimizer_.abandon();
    throw;
  }
}

void CheckpointWriter::detach() {
  // Half of what this process has never used: the system and others need room too.
  int64_t spare = std::max<int64_t>(usable_memory_bytes() - peak_resident_bytes(), 0) / 2;
  // What is written last comes first, so any waiting also serves the other.
  spare -= optimizer_.detach(spare);
  weights_.detach(spare);
}

}  // namespace ingot::train
