#include "text/merges.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

namespace ingot::text {

namespace {

constexpr uint64_t kNever = UINT64_MAX;

/// The least of some numbers that keep changing. Unlike a heap, it has no branch to mispredict.
class Tournament {
 public:
  void reset(size_t count) {
    leaves_ = std::bit_ceil(count);
    nodes_.assign(2 * leaves_, kNever);
  }

  void set(size_t index, uint64_t value) {
    for (size_t node = leaves_ + index; node > 0; node /= 2) {
      nodes_[node] = value;
      value = std::min(value, nodes_[node ^ 1]);
    }
  }

  uint64_t least() const { return nodes_[1]; }

 private:
  size_t leaves_ = 0;
  std::vector<uint64_t> nodes_;  // the children of n are 2n and 2n + 1
};

}  // namespace

struct Merges::Symbol {
  TokenId id;
  int32_t previous;
  int32_t next;
  TokenId with_next;  // what the two merge into, if they do
};

void Merges::add(TokenId left, TokenId right, TokenId result) {
  table_[pair_key(left, right)] = {count_++, result};
  may_merge_[mixed(pair_key(left, right)) >> (64 - kFilterBits)] = true;
}

const Merges::Merge* Merges::find(TokenId left, TokenId right) const {
  const uint64_t key = pair_key(left, right);
  return may_merge_[mixed(key) >> (64 - kFilterBits)] ? table_.find(key) : nullptr;
}

std::span<const Merges::Symbol> Merges::merged(std::span<const TokenId> ids) const {
  thread_local std::pair<std::vector<Symbol>, Tournament> scratch;
  std::vector<Symbol>& symbols = scratch.first;
  Tournament& turns = scratch.second;  // per symbol, the rank and the position of its merge
  const auto count = static_cast<int32_t>(ids.size());
  const auto offer = [&](int32_t position) {
    Symbol& left = symbols[position];
    const Merge* merge = left.next < count ? find(left.id, symbols[left.next].id) : nullptr;
    if (merge != nullptr) left.with_next = merge->result;
    turns.set(position, merge != nullptr ? pair_key(merge->rank, position) : kNever);
  };
  symbols.resize(count);
  turns.reset(count);
  for (int32_t index = count - 1; index >= 0; --index) {
    symbols[index] = {ids[index], index - 1, index + 1, 0};
    offer(index);
  }
  while (turns.least() != kNever) {
    const auto position = static_cast<int32_t>(turns.least());
    Symbol& left = symbols[position];
    turns.set(left.next, kNever);
    left.id = left.with_next;
    left.next = symbols[left.next].next;
    if (left.next < count) symbols[left.next].previous = position;
    if (left.previous >= 0) offer(left.previous);
    offer(position);
  }
  return symbols;
}

// A long word is merged in overlapping windows. Tokens are the merging of their symbols if each
// neighbouring two are, since the first merge across a boundary would also happen with those two
// alone. So it is enough that a window opens with the token that the last one saw there.
bool Merges::apply(std::vector<TokenId>& ids, size_t first, size_t window) const {
  if (table_.empty()) return true;
  size_t written = first;
  std::optional<std::pair<TokenId, int32_t>> expected;  // a token and its length
  for (size_t begin = first; begin < ids.size();) {
    const size_t size = std::min(window, ids.size() - begin);
    const auto symbols = merged(std::span(ids).subspan(begin, size));
    if (expected && expected != std::pair(symbols[0].id, symbols[0].next)) return false;
    const size_t trusted = begin + size == ids.size() ? size : size - size / 4;
    int32_t index = 0;
    for (; std::cmp_less(index, trusted); index = symbols[index].next) {
      ids[written++] = symbols[index].id;
    }
    begin += index;
    if (std::cmp_less(index, size)) {
      expected = {symbols[index].id, symbols[index].next - index};
    } else if (begin < ids.size()) {
      return false;
    }
  }
  ids.resize(written);
  return true;
}

}  // namespace ingot::text
