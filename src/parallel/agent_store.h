#pragma once

#include "parallel/host/meeting.h"

namespace ingot::parallel {

/// A client of the TCPStore that torchrun's agent keeps. It tries to connect for `seconds`.
std::unique_ptr<Noticeboard> open_agent_store(const Address& address, double seconds);

}  // namespace ingot::parallel
