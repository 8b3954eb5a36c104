#pragma once

namespace ingot::params {

/// From now on, CPU tensors take their memory from MemoryPool::global().
void install_caching_allocator();

}  // namespace ingot::params
