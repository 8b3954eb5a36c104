#pragma once

#include "cli/command.h"
#include "train/run_config.h"

namespace ingot::cli {

/// A command that takes the keys of a run.
class RunCommand : public Command {
 public:
  config::Keys keys() override { return config::Keys::of(defaults_); }

 private:
  train::RunConfig defaults_;
};

}  // namespace ingot::cli
