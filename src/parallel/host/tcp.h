#pragma once

#include "parallel/host/meeting.h"
#include "parallel/host/transport.h"

namespace ingot::parallel {

/// The transport over what `meet` has returned to this rank.
std::unique_ptr<Transport> start_tcp(int rank, std::vector<Links> links);

}  // namespace ingot::parallel
