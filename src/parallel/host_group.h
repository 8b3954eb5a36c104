#pragma once

#include "parallel/group.h"

namespace ingot::parallel {

class Watch;

/// The group of these ranks of the world, on the courier. Tensors of a GPU pass through host
/// memory.
std::shared_ptr<Group> make_host_group(Watch& watch, std::vector<int> ranks);

}  // namespace ingot::parallel
