#pragma once

#include <string>

// What a launcher and the system tell a process about its place in a job.
namespace ingot::parallel {

struct Launch {
  int rank = 0;
  int ranks = 1;
};

/// By the variables of Open MPI's mpirun, or of srun with PMIx; one rank if there are none.
Launch launched_as();

/// Warns if a launcher that ingot cannot use has started several copies of it.
void warn_of_other_launchers();

std::string host_name();
/// The same text for processes of one host that may run on the same cores.
std::string core_set();

}  // namespace ingot::parallel
