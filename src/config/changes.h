#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/console.h"
#include "config/keys.h"

// Which keys were set to something, and warnings of those that then have no effect.
namespace ingot::config {

/// The keys that differ from their defaults.
template <class Section>
std::vector<std::string> changed_keys(Section section, Section defaults = Section()) {
  const auto usual = Keys::of(defaults).write();
  std::vector<std::string> names;
  for (const auto& key : Keys::of(section).list()) {
    if (to_inline_yaml(key.write()) != to_inline_yaml(*usual.find(key.name))) {
      names.push_back(key.name);
    }
  }
  return names;
}

inline void warn_idle(const std::string& key, const std::string& reason) {
  console::warn(key + " has no effect here: " + reason);
}

/// The changed keys of a section, each of which draws one warning at most.
struct ChangedKeys {
  std::vector<std::string> names;  // not yet warned of
  std::string prefix;              // of the section, with its dot

  bool has(const std::string& key) const { return std::ranges::count(names, key) > 0; }

  void warn_if(bool idle, const std::vector<std::string>& keys, const std::string& reason) {
    for (const auto& key : keys) {
      if (idle && std::erase(names, key) > 0) warn_idle(prefix + key, reason);
    }
  }
};

}  // namespace ingot::config
