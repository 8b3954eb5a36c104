#pragma once

#include <stdexcept>

#include "model/save.h"
#include "params/snapshot.h"
#include "train/trainer.h"

namespace ingot::train {

/// A disk has refused a checkpoint.
struct SaveFailed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A rank's part of one checkpoint on its way to the disk. It is made between steps, and written on
/// any thread.
class CheckpointWriter {
 public:
  /// The trainer must not be updated until `detach` has returned or `write` has.
  CheckpointWriter(const Plan& plan, const Trainer& trainer, const Json& log_state);

  /// The folder appears whole or not at all. Only the leader waits for that, and learns of any
  /// rank's failure.
  void write(const fs::path& folder);

  /// Copies what is still to be written, as far as the machine has memory to spare, and waits for
  /// the rest.
  void detach();

 private:
  /// Returns their checksums, by name.
  Json write_own_files(const fs::path& staging);
  void lead(const fs::path& folder);
  void follow(const fs::path& folder);
  void abandon();

  model::ModelToSave model_;
  Json manifest_;
  params::Snapshot weights_;
  params::Snapshot optimizer_;
};

}  // namespace ingot::train
