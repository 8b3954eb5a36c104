#pragma once

#include <cstdint>
#include <string_view>

#include "text/flat_map.h"

namespace ingot::text {

/// Strings with a number each, found by the text that they open.
class Trie {
 public:
  /// `key` is not empty, and `value` not negative.
  void set(std::string_view key, int32_t value) {
    uint32_t node = 0;
    for (size_t index = 0; index < key.size(); ++index) {
      Edge& edge = edges_[pair_key(node, static_cast<uint8_t>(key[index]))];
      if (edge.node == 0) edge.node = ++nodes_;
      if (index + 1 == key.size()) edge.value = value;
      node = edge.node;
    }
  }

  /// Calls `visit(length, value)` for each key that `text` starts with, the shortest first.
  template <class Visit>
  void for_each_prefix(std::string_view text, const Visit& visit) const {
    uint32_t node = 0;
    for (size_t index = 0; index < text.size(); ++index) {
      const Edge* edge = edges_.find(pair_key(node, static_cast<uint8_t>(text[index])));
      if (edge == nullptr) return;
      if (edge->value >= 0) visit(index + 1, edge->value);
      node = edge->node;
    }
  }

 private:
  struct Edge {
    uint32_t node = 0;
    int32_t value = -1;
  };

  FlatMap<Edge> edges_;
  uint32_t nodes_ = 0;
};

}  // namespace ingot::text
