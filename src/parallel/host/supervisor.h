#pragma once

#include <string>
#include <vector>

namespace ingot::parallel {

struct LocalJob {
  std::vector<std::string> arguments;  // of this program, its name first
  int ranks;
  int threads;  // of each rank; 0 if the ranks share out the cores
};

/// Runs this program as several ranks on this host, and returns their exit status.
///
/// mpirun would answer Ctrl-C and SIGTERM by killing its ranks unsaved. So what it starts runs in a
/// process group of its own, and a signal that asks for a stop reaches the ranks as SIGUSR1. No
/// rank outlives the supervisor, however that ends.
int supervise(const LocalJob& job);

}  // namespace ingot::parallel
