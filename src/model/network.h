#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "model/block.h"
#include "model/depth.h"
#include "model/embedding.h"
#include "model/head.h"
#include "model/loop_adapter.h"
#include "model/recompute.h"

namespace ingot::model {

/// How one pass goes through the network.
struct Route {
  const Pass* pass;
  Depth depth;
  uint64_t seed;  // of a recurrent model's first state
  Recompute recompute;
  /// The last segment, given this rank's tokens of the stream.
  std::function<Signals(const Head&, const at::Tensor&, const Pass&)> finish;
};

/// The parts of a decoder, and the order in which they run.
class Network {
 public:
  explicit Network(Inventory& inventory);

  /// They refer to the network and to the route.
  std::vector<Segment> segments(const Route& route) const;

  /// Whether a unit of the store is a block, and whether it runs once in each iteration.
  bool attends(size_t unit) const;
  bool loops(size_t unit) const;

 private:
  class Builder;

  const Shape* shape_;
  Embedding embedding_;
  std::optional<ExogenousAnchor> anchor_;
  size_t anchor_unit_ = 0;
  std::vector<Block> blocks_;
  std::optional<LoopAdapter> adapter_;
  std::optional<Head> head_;
};

}  // namespace ingot::model
