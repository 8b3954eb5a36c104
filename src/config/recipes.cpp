#include "config/recipes.h"

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "base/files.h"

namespace ingot::config {

std::string_view Recipe::summary() const {
  const auto line = text.substr(0, text.find('\n'));
  return line.starts_with("# ") ? line.substr(2) : "";
}

const std::vector<Recipe>& recipes() {
  static const auto table = [] {
    std::vector<Recipe> all;
    for (const auto& [name, text] : assets())
      all.push_back({fs::path(name).stem().string(), text, name.starts_with("sizes/")});
    std::ranges::sort(all, {}, [](const Recipe& one) { return std::tie(one.is_size, one.name); });
    return all;
  }();
  return table;
}

std::vector<std::string> recipe_names() {
  std::vector<std::string> names;
  for (const Recipe& recipe : recipes()) names.push_back(recipe.name);
  return names;
}

const Recipe* find_recipe(std::string_view name) {
  const auto found = std::ranges::find(recipes(), name, &Recipe::name);
  return found == recipes().end() ? nullptr : &*found;
}

std::string run_file_name(std::string_view word) {
  const fs::path path = word;
  const bool is_yaml = path.extension() == ".yaml" || path.extension() == ".yml";
  return (is_yaml ? path.stem() : path.filename()).string();
}

std::string nearest_recipe(std::string_view word) {
  return nearest_word(run_file_name(word), recipe_names());
}

std::string fix_for_unknown_recipe(std::string_view word) {
  const auto nearest = nearest_recipe(word);
  const std::string listing = "`ingot recipes` lists the names that are built in";
  return nearest.empty() ? listing : "did you mean " + nearest + "? " + listing;
}

}  // namespace ingot::config
