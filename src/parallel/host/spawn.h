#pragma once

#include <sys/types.h>

#include "base/files.h"
#include "parallel/host/supervisor.h"

namespace ingot::parallel {

/// Starts mpirun, or in a build without MPI the ranks themselves, each in a session of its own.
/// Their output and the ranks' tether are in `folder`.
std::vector<pid_t> spawn_ranks(const LocalJob& job, const fs::path& folder);

}  // namespace ingot::parallel
