#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "sweep/grid.h"

namespace ingot::sweep {

/// What planning a run has found. A digest is "" where there is nothing to make it of.
struct Facts {
  Json definition = Json::object();    // by key, the resolved values that its loss depends on
  Json destinations = Json::object();  // by key, the places outside its folder that it writes to
  std::string all_keys;                // a digest of every key but `out`
  std::string training_tokens;         // digests
  std::string valid_tokens;
  std::string valid_text;

  int64_t seed = 0;
  int64_t steps = 0;
  int64_t tokens = 0;
  int64_t parameters = 0;
  int64_t vocabulary = 0;
  int64_t ranks = 1;
  int64_t threads = 0;      // if the run sets them
  int64_t gpus = 0;         // that are visible, if it runs on one
  double memory_bytes = 0;  // of a rank

  std::string refusal;  // only for timing: why it cannot run here
  bool lacks_memory = false;
};

using Planner = std::function<Facts(const config::Settings&)>;

/// Plans every run, in a process of its own, and gives each warning once. An InputError names its
/// run.
std::vector<Facts> plan_all(const std::vector<Cell>& cells, const Planner& planner);

}  // namespace ingot::sweep
