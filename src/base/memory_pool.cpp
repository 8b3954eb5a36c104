#include "base/memory_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <iterator>
#include <new>

namespace ingot {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
/// Pages that are never touched cost nothing, and large segments fragment less. So each new one
/// doubles the pool, if the system allows.
constexpr size_t kSmallestSegment = size_t{256} << 20;

size_t aligned(size_t bytes, size_t alignment) {
  return (bytes + alignment - 1) / alignment * alignment;
}

}  // namespace

MemoryPool::~MemoryPool() { drop_idle_segments(); }

MemoryPool& MemoryPool::global() {
  // LibTorch's static objects free tensors after ours are gone.
  static auto* const pool = new MemoryPool;
  return *pool;
}

MemoryPool::FreeKey MemoryPool::key_of(const Blocks::value_type& block) {
  return {block.second.size, block.second.segment, block.first};
}

void* MemoryPool::allocate(size_t bytes) {
  bytes = aligned(std::max<size_t>(bytes, 1), kAlignment);
  const std::scoped_lock lock(mutex_);
  const FreeKey smallest{bytes, 0, nullptr};
  if (free_.lower_bound(smallest) == free_.end()) {
    drop_idle_segments();
    add_segment(bytes);
  }
  auto* address = std::get<std::byte*>(free_.extract(free_.lower_bound(smallest)).value());
  Block& block = blocks_.at(address);
  if (block.size > bytes) {
    Block rest = block;
    rest.size -= bytes;
    free_.insert(key_of(*blocks_.emplace(address + bytes, rest).first));
  }
  block.size = bytes;
  block.free = false;
  stats_.in_use += bytes;
  return address;
}

void MemoryPool::release(void* address) {
  if (address == nullptr) return;
  const std::scoped_lock lock(mutex_);
  auto block = blocks_.find(static_cast<std::byte*>(address));
  stats_.in_use -= block->second.size;
  block->second.free = true;
  const auto joins = [&](Blocks::iterator other) {
    return other->second.free && other->second.segment == block->second.segment;
  };
  if (const auto next = std::next(block); next != blocks_.end() && joins(next)) join(block, next);
  if (block != blocks_.begin() && joins(std::prev(block))) block = join(std::prev(block), block);
  free_.insert(key_of(*block));
}

MemoryPool::Stats MemoryPool::stats() const {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

MemoryPool::Blocks::iterator MemoryPool::join(Blocks::iterator first, Blocks::iterator second) {
  free_.erase(key_of(*first));
  free_.erase(key_of(*second));
  first->second.size += second->second.size;
  blocks_.erase(second);
  return first;
}

void MemoryPool::add_segment(size_t bytes) {
  const auto map = [](size_t size) {
    return ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  };
  const size_t least = std::max(kSmallestSegment, aligned(bytes, kHugePage));
  size_t size = std::max(least, stats_.reserved);
  void* address = map(size);
  if (address == MAP_FAILED) address = map(size = least);
  if (address == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  ::madvise(address, size, MADV_HUGEPAGE);
#endif
  const Block block{
      .size = size, .segment = stats_.system_allocations++, .segment_size = size, .free = true};
  free_.insert(key_of(*blocks_.emplace(static_cast<std::byte*>(address), block).first));
  stats_.reserved += size;
}

void MemoryPool::drop_idle_segments() {
  std::erase_if(blocks_, [&](const Blocks::value_type& entry) {
    const auto& [address, block] = entry;
    if (!block.free || block.size != block.segment_size) return false;
    free_.erase(key_of(entry));
    ::munmap(address, block.size);
    stats_.reserved -= block.size;
    return true;
  });
}

}  // namespace ingot
