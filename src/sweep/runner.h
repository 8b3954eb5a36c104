#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "sweep/ledger.h"

namespace ingot::sweep {

struct RunnerOptions {
  std::string program;  // argv[0]
  int64_t jobs = 1;
  bool retry = false;  // even the runs that have failed twice
};

/// Trains the runs that are due, some at once, and records how each ends. It returns early, once
/// those in progress have saved, at a signal or a time limit, or if a run file no longer has its
/// text from `planned`, which is then an InputError. `on_news` is called after runs have ended.
void train_all(std::vector<Run>& runs, const std::vector<std::string>& planned, Ledger& ledger,
               const RunnerOptions& options, const std::function<void()>& on_news);

/// What `planned` holds for a run: all that its files and overrides set.
std::string settings_text(const Cell& cell);

}  // namespace ingot::sweep
