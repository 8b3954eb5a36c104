#pragma once

#include <memory>

#include "parallel/host/transport.h"

namespace ingot::parallel {

/// Whether this build has Open MPI.
bool has_mpi();

/// The transport of ranks that mpirun or PMIx has started. Only where `has_mpi`.
///
/// The library is loaded only now, because its dependencies install signal handlers and hook the
/// allocator as they load.
std::unique_ptr<Transport> start_mpi();

}  // namespace ingot::parallel
