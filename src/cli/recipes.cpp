#include "config/recipes.h"

#include <fmt/format.h>

#include "base/console.h"
#include "base/error.h"
#include "cli/command.h"

namespace ingot::cli {
namespace {

std::string recipes_as_table() {
  size_t width = 0;
  for (const auto& recipe : config::recipes()) width = std::max(width, recipe.name.size());
  const auto rows = [&](bool sizes) {
    std::string text;
    for (const auto& recipe : config::recipes()) {
      if (recipe.is_size == sizes)
        text += fmt::format("  {:{}}  {}\n", recipe.name, width, recipe.summary());
    }
    return text;
  };
  return fmt::format("RECIPES:\n{}\nMODEL SIZES:\n{}", rows(false), rows(true));
}

class Recipes final : public Command {
 public:
  std::string summary() const override {
    return "List the run files that are built in, or print one.";
  }

  std::vector<Option> options() override {
    return {{"NAME", "The recipe or model size to print.", &names_},
            {"--names", "List only the names, one on each line.", &only_names_}};
  }

  config::Keys keys() override { return {}; }
  std::vector<std::string> known_arguments() const override { return config::recipe_names(); }

  ExitStatus run(const config::Settings& settings) override {
    keys().read(settings.root());
    if (names_.size() > (only_names_ ? 0U : 1U)) {
      throw InputError({.place = "ingot recipes",
                        .cause = fmt::format("{} is one argument too many", names_.back()),
                        .fix = "give one name, or --names, or nothing"});
    }
    if (only_names_) {
      for (const auto& name : config::recipe_names()) console::print(name + "\n");
    } else if (names_.empty()) {
      console::print(recipes_as_table());
      console::note(
          "\nA name works in place of a run file. `ingot recipes NAME` prints that file.");
    } else {
      console::print(named().text);
    }
    return kDone;
  }

 private:
  const config::Recipe& named() const {
    const std::string& name = names_.front();
    if (const auto* recipe = config::find_recipe(name)) return *recipe;
    throw InputError(
        {.place = name, .cause = "no such recipe", .fix = config::fix_for_unknown_recipe(name)});
  }

  std::vector<std::string> names_;
  bool only_names_ = false;
};

}  // namespace

std::unique_ptr<Command> recipes_command() { return std::make_unique<Recipes>(); }

}  // namespace ingot::cli
