#pragma once

#include <string>
#include <vector>

#include "parallel/host/socket.h"

// What a launcher and the system tell a process about its place in a job.
namespace ingot::parallel {

/// A secret that the ranks of a job share, where MPI does not connect them.
inline constexpr const char* kJobKeyVariable = "INGOT_JOB_KEY";

struct Launch {
  /// How the ranks find each other.
  enum class Way {
    kMpi,
    kAgentStore,  // torchrun's store is at `leader`
    kPort,        // rank 0 is to listen at `leader`
  };

  int rank = 0;
  int ranks = 1;
  Way way = Way::kMpi;

  // The rest is not for MPI.
  Address leader;
  bool one_host = false;
  std::string job;  // tells it from others, but is no secret
  std::string key;
};

/// By the variables of torchrun, mpirun or srun with PMIx. Beside a job's key, also by those of
/// plain srun, or by RANK, WORLD_SIZE and MASTER_ADDR. One rank if there are none. Values that make
/// no sense are an InputError.
Launch launched_as();

/// NAME=VALUE for each variable that makes `launched_as` return such a launch, by the way of a
/// port.
std::vector<std::string> variables_for(const Launch& launch);
/// Hides whatever started this process from the ranks that it starts.
void forget_launcher();

/// Warns if a launcher has started several copies of ingot, which are not ranks of one job.
void warn_of_other_launchers();

/// "node08" of Slurm's "node[08-11,20],other".
std::string first_host(std::string_view list);

std::string host_name();
/// The same text for processes of one host that may run on the same cores.
std::string core_set();

}  // namespace ingot::parallel
