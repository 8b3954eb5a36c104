#pragma once

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace ingot::text {

/// One key for two numbers, such as neighbouring tokens.
constexpr uint64_t pair_key(uint32_t left, uint32_t right) { return uint64_t{left} << 32 | right; }

/// A hash whose top bits are the good ones.
constexpr uint64_t mixed(uint64_t key) { return key * 0x9e3779b97f4a7c15; }

/// A hash table in one array, for the look-ups that are made per character of text.
/// Any key but the largest will do. Inserting moves the values.
template <class Value>
class FlatMap {
 public:
  const Value* find(uint64_t key) const {
    const Slot& slot = slots_[index_of(key)];
    return slot.key == key ? &slot.value : nullptr;
  }

  Value& operator[](uint64_t key) {
    if (2 * size_ >= slots_.size()) grow();
    Slot& slot = slots_[index_of(key)];
    size_ += slot.key == kEmpty;
    slot.key = key;
    return slot.value;
  }

  bool empty() const { return size_ == 0; }

 private:
  static constexpr uint64_t kEmpty = UINT64_MAX;

  struct Slot {
    uint64_t key = kEmpty;
    Value value{};
  };

  /// The slot that holds the key, or the empty one that would.
  size_t index_of(uint64_t key) const {
    const size_t mask = slots_.size() - 1;
    size_t index = mixed(key) >> std::countl_zero(mask);
    while (slots_[index].key != key && slots_[index].key != kEmpty) index = (index + 1) & mask;
    return index;
  }

  void grow() {
    auto old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
    for (Slot& slot : old) {
      if (slot.key != kEmpty) slots_[index_of(slot.key)] = std::move(slot);
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);  // a power of two long
  size_t size_ = 0;
};

}  // namespace ingot::text
