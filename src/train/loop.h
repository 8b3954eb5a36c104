#pragma once

#include "train/observer.h"
#include "train/run.h"

namespace ingot::train {

/// A run that is ready for its next step, in a folder that it has claimed.
struct Session {
  const Plan& plan;
  const RunFolder& folder;
  Trainer& trainer;
  data::Loader& loader;
  Observer& profiler;
  Json log_state;
  bool branches;  // the trainer's state comes from another run, and is not yet saved in this one
};

/// Takes steps until the run is complete or has to stop. Either way, all is saved on return.
Outcome train_to_end(const Session& session);

}  // namespace ingot::train
