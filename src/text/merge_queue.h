#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <vector>

namespace ingot::text {

/// The merges that a word has waiting: the lowest rank comes out first, then the leftmost.
///
/// A short word uses a heap. In a long one that would miss the cache at every step, so ranks that
/// are not yet due wait in lists, each sorted when its turn comes and then walked left to right.
class MergeQueue {
 public:
  struct Entry {
    uint32_t rank;
    int32_t position;

    auto operator<=>(const Entry&) const = default;
  };

  explicit MergeQueue(int32_t symbols) {
    constexpr int32_t kLongWord = 1 << 12;
    due_rank_ = symbols < kLongWord ? std::numeric_limits<uint32_t>::max() : 0;
    heap_.reserve(std::min(symbols, kLongWord));
  }

  void push(Entry entry) {
    if (entry.rank > due_rank_) return waiting_[entry.rank].push_back(entry.position);
    heap_.push_back(entry);
    std::ranges::push_heap(heap_, std::greater());
  }

  std::optional<Entry> pop() {
    if (heap_.empty() && due_.empty()) {
      if (waiting_.empty()) return std::nullopt;
      auto next = waiting_.extract(waiting_.begin());
      due_rank_ = next.key();
      due_ = std::move(next.mapped());
      std::sort(due_.rbegin(), due_.rend());
    }
    Entry entry{};
    if (due_.empty() || (!heap_.empty() && heap_.front() < Entry{due_rank_, due_.back()})) {
      std::ranges::pop_heap(heap_, std::greater());
      entry = heap_.back();
      heap_.pop_back();
    } else {
      entry = {due_rank_, due_.back()};
      due_.pop_back();
    }
    return entry;
  }

 private:
  uint32_t due_rank_;
  std::vector<int32_t> due_;  // positions of that rank, the leftmost last
  std::vector<Entry> heap_;   // what came later with that rank or a lower one
  std::map<uint32_t, std::vector<int32_t>> waiting_;
};

}  // namespace ingot::text
