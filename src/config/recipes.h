#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/assets.h"

// The run files that are built into the program, and called by name.
namespace ingot::config {

struct Recipe {
  std::string name;  // its file's, without the folder and the suffix
  std::string_view text;
  bool is_size = false;  // it has only the shape of a model

  /// The comment on its first line.
  std::string_view summary() const;
};

/// The files of recipes/.
Assets assets();

/// By name, with the sizes last.
const std::vector<Recipe>& recipes();
std::vector<std::string> recipe_names();
/// Null if there is none of that name.
const Recipe* find_recipe(std::string_view name);

/// A path without its folder and any YAML suffix. A name such as `llama3.2` keeps its dot.
std::string run_file_name(std::string_view word);
/// The name that a word or a path is most likely meant to be, or "" if none is close.
std::string nearest_recipe(std::string_view word);
/// What to do about a word that names no recipe.
std::string fix_for_unknown_recipe(std::string_view word);

}  // namespace ingot::config
