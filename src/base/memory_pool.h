#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <tuple>

namespace ingot {

/// Memory that is taken from the system once and used again, so that a repeated pattern of
/// requests soon causes neither system calls nor page faults. Best fit, with neighbouring free
/// blocks joined, so requests of varying size do not make it grow. Thread-safe.
class MemoryPool {
 public:
  static constexpr size_t kAlignment = 64;

  struct Stats {
    size_t in_use = 0;
    size_t reserved = 0;
    size_t system_allocations = 0;
  };

  MemoryPool() = default;
  ~MemoryPool();
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;

  /// The pool behind tensors and kernels. It is never destroyed.
  static MemoryPool& global();

  /// Throws std::bad_alloc if the system refuses.
  void* allocate(size_t bytes);
  void release(void* address);

  Stats stats() const;

 private:
  struct Block {
    size_t size;
    size_t segment;  // the number of the system allocation that it is part of
    size_t segment_size;
    bool free;
  };
  using Blocks = std::map<std::byte*, Block>;
  /// Ties go by segment, then address, so the layout does not depend on where segments lie.
  using FreeKey = std::tuple<size_t, size_t, std::byte*>;

  static FreeKey key_of(const Blocks::value_type& block);
  void add_segment(size_t bytes);
  void drop_idle_segments();
  Blocks::iterator join(Blocks::iterator first, Blocks::iterator second);

  mutable std::mutex mutex_;
  Blocks blocks_;
  std::set<FreeKey> free_;
  Stats stats_;
};

/// Uninitialised working memory from the global pool.
template <class T>
class PoolBuffer {
 public:
  explicit PoolBuffer(size_t count)
      : data_(static_cast<T*>(MemoryPool::global().allocate(count * sizeof(T)))) {}
  ~PoolBuffer() { MemoryPool::global().release(data_); }
  PoolBuffer(const PoolBuffer&) = delete;
  PoolBuffer& operator=(const PoolBuffer&) = delete;

  T* data() const { return data_; }

 private:
  T* data_;
};

}  // namespace ingot
