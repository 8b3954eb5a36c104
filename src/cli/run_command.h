#pragma once

#include "cli/command.h"
#include "config/recipes.h"
#include "train/run_config.h"

namespace ingot::cli {

/// A command that takes the keys of a run.
class RunCommand : public Command {
 public:
  config::Keys keys() override { return config::Keys::of(defaults_); }
  std::vector<std::string> known_arguments() const override { return config::recipe_names(); }

 private:
  train::RunConfig defaults_;
};

}  // namespace ingot::cli
