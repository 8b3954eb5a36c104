#include "config/reference.h"

#include <fmt/format.h>

#include "base/units.h"

namespace ingot::config {
namespace {

/// Adds `keys`, each followed by the keys nested in it.
void flatten(const std::vector<Key>& keys, const std::string& prefix, std::vector<Key>& flat) {
  for (const auto& key : keys) {
    flat.push_back(key);
    flat.back().name = prefix + key.name;
    if (key.nested) {
      const bool is_list = key.write().kind == Value::Kind::kList;
      flatten(key.nested(), prefix + key.name + (is_list ? ".N." : "."), flat);
    }
  }
}

std::string default_of(const Key& key) {
  auto value = key.write();
  value.quoted = false;
  return to_inline_yaml(value);
}

}  // namespace

std::vector<Key> flattened(const Keys& keys) {
  std::vector<Key> flat;
  flatten(keys.list(), "", flat);
  return flat;
}

std::string key_help(const Keys& keys) {
  std::string out;
  for (const auto& key : flattened(keys)) {
    out += fmt::format("  {}={}\n      {}\n", key.name, default_of(key),
                       wrap_words(fmt::format("{} Takes {}.", key.help, key.expects()), 6));
  }
  return out;
}

std::string key_reference(const Keys& keys) {
  std::string out;
  std::string section;
  for (const auto& key : flattened(keys)) {
    const size_t dot = key.name.find('.');
    const auto title = dot == std::string::npos ? "General" : "`" + key.name.substr(0, dot) + "`";
    if (title != section) {
      out +=
          fmt::format("\n## {}\n\n| key | default | takes | meaning |\n|---|---|---|---|\n", title);
      section = title;
    }
    out += fmt::format("| `{}` | `{}` | {} | {} |\n", key.name, default_of(key), key.expects(),
                       key.help);
  }
  return out;
}

}  // namespace ingot::config
