#pragma once

#include "config/keys.h"
#include "parallel/mesh.h"

namespace ingot::parallel {

inline constexpr int64_t kMostRanks = int64_t{1} << 20;

enum class Reduce { kStep, kMicro };

inline std::vector<std::string> spellings(Reduce /*tag*/) { return {"step", "micro"}; }

struct ParallelConfig {
  config::Auto<int64_t> replicate;
  config::Auto<int64_t> shard = 1;
  int64_t tensor = 1;
  int64_t expert = 1;
  config::Auto<int64_t> tensor_chunks;
  bool reshard = true;
  Reduce reduce = Reduce::kStep;
  bool offload = false;
  bool preflight = false;
  Timeouts timeouts;

  void describe(config::Keys& key);

  /// Those that the keys ask for, with `auto` as 1.
  int64_t fewest_ranks() const;
  /// An InputError, with the arithmetic, unless the keys fit that many ranks. Whether they fit a
  /// model is for model/layout.h to say.
  Mesh mesh(int64_t ranks) const;
  void warn_of_idle_keys(const Mesh& mesh) const;
};

}  // namespace ingot::parallel
