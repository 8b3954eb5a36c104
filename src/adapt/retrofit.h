#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/keys.h"

namespace ingot::adapt {

/// How many layers of the source, or else which.
struct Layers {
  std::optional<int64_t> count;
  std::vector<int64_t> indices;
};

enum class Adapter { kRandom, kPassthrough };

inline std::vector<std::string> spellings(Adapter /*tag*/) { return {"random", "passthrough"}; }

struct RetrofitConfig {
  config::Auto<Layers> prelude;
  config::Auto<Layers> core;
  config::Auto<Layers> coda;
  Adapter adapter = Adapter::kRandom;

  void describe(config::Keys& key);
};

/// The source's layers that each part takes, in order.
struct Cut {
  std::vector<int64_t> prelude;
  std::vector<int64_t> core;
  std::vector<int64_t> coda;
};

/// Fills `out` with a depth-recurrent model of `folder`'s layers, which it copies from file to
/// file. A source that the recurrent blocks cannot express is an InputError.
Cut retrofit(const fs::path& name, const RetrofitConfig& config, int64_t seed, const fs::path& out);

}  // namespace ingot::adapt

template <>
struct ingot::config::Codec<ingot::adapt::Layers> {
  static std::string type() { return "a count, or a list of layers from 0"; }
  static adapt::Layers read(const Value& value, const std::string& key);
  static Value write(const adapt::Layers& layers);
};
