#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/keys.h"
#include "data/places.h"

namespace ingot::tasks {

struct TaskConfig {
  std::optional<data::Sources> path;
  std::optional<int64_t> items;
  std::optional<data::Sources> examples;
  config::Auto<int64_t> shots;

  // For answers that are generated:
  int64_t max_tokens = 256;
  int64_t batch_size = 16;
  config::Auto<bool> chat;
  std::optional<std::string> system;

  void describe(config::Keys& key);
};

/// The value of eval.tasks.
struct NamedTasks {
  std::map<std::string, TaskConfig> by_name;

  void describe(config::Keys& key);
  /// Takes the NAME=FILE of each --task flag.
  void add_flags(const std::vector<std::string>& flags);
};

}  // namespace ingot::tasks

namespace ingot::config {

template <>
struct Codec<std::map<std::string, tasks::TaskConfig>> {
  using Map = std::map<std::string, tasks::TaskConfig>;

  static std::string type() { return "a map from names to a path, a URL, or a map of keys"; }
  static Map read(const Value& value, const std::string& key);
  static Value write(const Map& tasks);
  static std::vector<Key> nested();
};

}  // namespace ingot::config
