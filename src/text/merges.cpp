#include "text/merges.h"

#include <algorithm>
#include <functional>
#include <optional>

namespace ingot::text {

struct Merges::Symbol {
  TokenId id;
  int32_t previous;
  int32_t next;
  const Merge* with_next;  // null if they do not merge, or if this one has been merged away
};

std::span<const Merges::Symbol> Merges::merged(std::span<const TokenId> ids) const {
  thread_local std::pair<std::vector<Symbol>, std::vector<uint64_t>> scratch;
  std::vector<Symbol>& symbols = scratch.first;
  // Ranks with positions. An entry stays when a neighbour merges first, and is checked in its turn.
  std::vector<uint64_t>& queue = scratch.second;
  const auto count = static_cast<int32_t>(ids.size());
  const auto offer = [&](int32_t left) {
    Symbol& symbol = symbols[left];
    symbol.with_next =
        symbol.next < count ? table_.find(pair_key(symbol.id, symbols[symbol.next].id)) : nullptr;
    if (symbol.with_next == nullptr) return;
    queue.push_back(pair_key(symbol.with_next->rank, left));
    std::push_heap(queue.begin(), queue.end(), std::greater());
  };
  symbols.resize(count);
  for (int32_t index = 0; index < count; ++index)
    symbols[index] = {ids[index], index - 1, index + 1, nullptr};
  for (int32_t index = 0; index < count; ++index) offer(index);
  while (!queue.empty()) {
    std::pop_heap(queue.begin(), queue.end(), std::greater());
    const uint64_t entry = queue.back();
    queue.pop_back();
    const auto position = static_cast<int32_t>(entry);
    Symbol& left = symbols[position];
    if (left.with_next == nullptr || entry != pair_key(left.with_next->rank, position)) continue;
    Symbol& right = symbols[left.next];
    left.id = left.with_next->result;
    left.next = right.next;
    right.with_next = nullptr;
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
