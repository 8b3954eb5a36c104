#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace ingot {

struct Spawn {
  std::vector<std::string> command;    // its first word is looked up on PATH
  std::vector<std::string> variables;  // NAME=VALUE, in front of this process's
  std::optional<int> input;            // a descriptor; without one it reads nothing
  fs::path log;                        // to which its output and errors are added
  mode_t log_mode = 0666;
};

/// Starts a program in a session of its own: out of the terminal's reach, and yet allowed to write
/// to it. Throws std::system_error.
pid_t spawn_apart(Spawn program);

}  // namespace ingot
