#pragma once

#include <string>

#include "parallel/group.h"

namespace ingot::parallel {

class Watch;

/// The same text for ranks that NCCL would find on the same GPU, which it refuses.
std::string gpu_identity(at::Device gpu);

/// The group of these ranks, with tensors of `gpu` going by NCCL and all others by the courier. All
/// of them call this together. The group must live until the process ends.
///
/// NCCL works on a stream of its own, after what the current one has been given. A Pending's `wait`
/// then holds the current stream, and not the host.
std::shared_ptr<Group> make_nccl_group(Watch& watch, const std::vector<int>& ranks, at::Device gpu);

}  // namespace ingot::parallel
