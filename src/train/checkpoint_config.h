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

struct ByteSize {
  int64_t bytes;
};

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
  ByteSize export_shard_size{5'000'000'000};
  std::optional<std::string> upload;
  Duration upload_timeout{60};

  void describe(config::Keys& key);

  bool resets(Reset part) const { return std::ranges::count(reset, part) > 0; }
};

}  // namespace ingot::train

template <>
struct ingot::config::Codec<ingot::train::ByteSize> {
  static std::string type() { return "bytes, or a size such as 500MB or 2GiB"; }
  static train::ByteSize read(const Value& value, const std::string& key);
  static Value write(train::ByteSize size) { return Codec<int64_t>::write(size.bytes); }
};
