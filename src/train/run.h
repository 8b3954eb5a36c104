#pragma once

#include <string>
#include <vector>

#include "config/settings.h"

namespace ingot::train {

struct RunOptions {
  bool restart = false;
  std::vector<std::string> allowed_changes;
};

enum class Outcome { kComplete, kStopped };

/// Trains, going on from the newest checkpoint in `out` if there is one. All ranks call it.
Outcome run(const config::Settings& settings, const RunOptions& options);

}  // namespace ingot::train
