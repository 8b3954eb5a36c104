#pragma once

#include "params/snapshot.h"
#include "train/trainer.h"

namespace ingot::train {

/// One checkpoint on its way to the disk. It is made between steps, and written on any thread.
class CheckpointWriter {
 public:
  /// The trainer must not be updated until `detach` has returned or `write` has.
  CheckpointWriter(const Plan& plan, const Trainer& trainer, const Json& log_state);

  /// The folder appears whole or not at all.
  void write(const fs::path& folder);

  /// Copies what is still to be written, as far as the machine has memory to spare, and waits for
  /// the rest.
  void detach();

 private:
  void fill(const fs::path& folder);

  model::ModelToSave model_;
  Json manifest_;
  params::Snapshot weights_;
  params::Snapshot optimizer_;
};

}  // namespace ingot::train
