#pragma once

#include <sys/types.h>

#include "base/files.h"
#include "parallel/mpi/supervisor.h"

namespace ingot::parallel {

/// Starts mpirun in a session of its own. Its output and the ranks' tether are in `folder`.
pid_t start_mpirun(const LocalJob& job, const fs::path& folder);

}  // namespace ingot::parallel
