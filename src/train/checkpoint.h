#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "train/trainer.h"

// checkpoints/step-N: docs/formats.md describes the files.
namespace ingot::train {

struct Checkpoint {
  fs::path folder;
  Position position;
  Json config;    // every key, resolved
  Json chosen;    // Plan::chosen
  Json findings;  // Plan::findings
  std::string data_fingerprint;
};

/// Writes the trainer's state under `checkpoints`, whole or not at all. Only then removes all but
/// the newest checkpoint.keep.
void save_checkpoint(const fs::path& checkpoints, const Plan& plan, const Trainer& trainer);

/// The newest checkpoint whose checksums hold, if there is any checkpoint. Warns of damaged ones.
/// If all are damaged, or one is from a later format, that is an InputError.
std::optional<Checkpoint> newest_checkpoint(const fs::path& checkpoints);

/// Whether it has exactly these parameters.
bool holds_parameters(const Checkpoint& checkpoint, const std::vector<params::UnitSpec>& units);

void load_checkpoint(const Checkpoint& checkpoint, Trainer& trainer);

}  // namespace ingot::train
