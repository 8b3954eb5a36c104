#pragma once

#include <sys/types.h>

#include "base/files.h"
#include "parallel/host/supervisor.h"

namespace ingot::parallel {

/// The file that this process runs, or `name` if that is gone or the system does not tell.
std::string own_program(const std::string& name);

/// Starts mpirun, or in a build without MPI the ranks themselves, each in a session of its own.
/// Their output and the ranks' tether are in `folder`.
std::vector<pid_t> spawn_ranks(const LocalJob& job, const fs::path& folder);

}  // namespace ingot::parallel
