#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/keys.h"
#include "model/rope.h"
#include "model/window.h"

namespace ingot::model {

enum class WindowShape { kSliding, kBlock };

inline std::vector<std::string> spellings(WindowShape /*tag*/) { return {"sliding", "block"}; }

/// SkyLadder (Zhu and others): attention's window grows as training goes on.
struct WindowSchedule {
  int64_t start = 8;
  config::Auto<int64_t> end;
  double rate = 0.25;
  WindowShape shape = WindowShape::kSliding;
  bool yarn = false;
  double yarn_alpha = 1;
  double yarn_beta = 32;

  void describe(config::Keys& key);

  /// Sets `end`, and checks the keys against each other and the model's ropes.
  void settle(int64_t seq_len, const std::vector<Rope>& ropes);

  /// Step 0 has that of step 1.
  int64_t size(int64_t step) const;
  Window window(int64_t step) const;
  /// `rope` as YaRN has stretched it by this step, with the scale of the scores in its amplitude.
  Rope stretched(Rope rope, int64_t step) const;
};

}  // namespace ingot::model
