#include "params/allocator.h"

#include <c10/core/CPUAllocator.h>

#include "base/memory_pool.h"

namespace ingot::params {
namespace {

class CachingAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    void* data = bytes == 0 ? nullptr : MemoryPool::global().allocate(bytes);
    return {data, data, &release, c10::Device(c10::kCPU)};
  }

  c10::DeleterFnPtr raw_deleter() const override { return &release; }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  static void release(void* data) { MemoryPool::global().release(data); }
};

}  // namespace

void install_caching_allocator() {
  static auto* const allocator = new CachingAllocator;
  c10::SetCPUAllocator(allocator, /*priority=*/1);
}

}  // namespace ingot::params
