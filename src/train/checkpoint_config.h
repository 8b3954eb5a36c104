#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "config/keys.h"
#include "model/model_name.h"
#include "train/time_limit.h"

namespace ingot::train {

enum class Reset { kSchedule, kData, kOptimizer };
enum class ExportType { kFp32, kBf16, kFp16 };

inline std::vector<std::string> spellings(Reset /*tag*/) {
  return {"schedule", "data", "optimizer"};
}
inline std::vector<std::string> spellings(ExportType /*tag*/) { return {"fp32", "bf16", "fp16"}; }

struct CheckpointConfig {
  config::Auto<config::Length> every;
  int64_t keep = 2;
  int64_t milestone = 0;
  bool best = false;
  bool async = true;
  bool resume = true;
  std::optional<model::ModelName> from;
  std::vector<Reset> reset;
  config::Auto<std::optional<Duration>> time_limit;
  Duration time_margin{300};
  config::Auto<ExportType> export_dtype;
  int64_t export_shard_bytes = 5'000'000'000;
  std::optional<std::string> upload;
  Duration upload_timeout{60};

  void describe(config::Keys& key);

  bool resets(Reset part) const { return std::ranges::count(reset, part) > 0; }
};

}  // namespace ingot::train
