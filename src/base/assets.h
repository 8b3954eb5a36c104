#pragma once

#include <algorithm>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

// Text files that are built into the program. A layer that has some declares `Assets assets()`, and
// `ingot_assets` in CMakeLists.txt generates the definition.
namespace ingot {

struct Asset {
  std::string_view name;  // the path within the folder that was built in
  std::string_view text;
};

/// In the order of their names.
using Assets = std::span<const Asset>;

/// The asset must exist.
inline std::string_view text_of_asset(Assets assets, std::string_view name) {
  const auto found = std::ranges::find(assets, name, &Asset::name);
  if (found == assets.end()) throw std::logic_error("there is no asset " + std::string(name));
  return found->text;
}

}  // namespace ingot
