#pragma once

#include <string>
#include <vector>

#include "sweep/sweep.h"

namespace ingot::sweep {

struct TimingOptions {
  std::string program;                 // argv[0]
  std::vector<std::string> arguments;  // run files and overrides
  std::vector<std::string> axes;       // KEY=V1,V2
  std::vector<std::string> flags;      // for each `bench`
  bool json = false;
};

/// Runs `bench` on each combination in turn, and prints them by the hours that the whole run would
/// take. It has failed if none could be timed.
Outcome time_mixes(const TimingOptions& options, const Planner& planner);

}  // namespace ingot::sweep
