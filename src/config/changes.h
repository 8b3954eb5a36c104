#pragma once

#include "base/console.h"
#include "config/keys.h"

namespace ingot::config {

/// The keys that differ from their defaults.
template <class Section>
std::vector<std::string> changed_keys(Section section) {
  Section defaults;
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

}  // namespace ingot::config
