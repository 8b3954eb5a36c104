#include "model/network.h"

#include <algorithm>

#include "model/signals.h"

namespace ingot::model {

Network::Network(Inventory& inventory) : shape_(&inventory.shape()), embedding_(inventory) {
  if (shape_->anchor && !shape_->anchor->internal) {
    anchor_unit_ = inventory.open_unit();
    anchor_.emplace(inventory);
  }
  for (int64_t layer = 0; layer < shape_->depth(); ++layer) {
    if (shape_->loop && layer == shape_->loop->first) adapter_.emplace(inventory);
    blocks_.emplace_back(inventory, layer);
  }
  head_.emplace(inventory);
}

bool Network::attends(size_t unit) const {
  return std::ranges::any_of(blocks_,
                             [&](const Block& block) { return block.units().front() == unit; });
}

bool Network::loops(size_t unit) const {
  return adapter_ && unit >= adapter_->unit() &&
         unit <= blocks_[shape_->loop.value().end - 1].units().back();
}

class Network::Builder {
 public:
  Builder(const Network& network, const Route& route) : network_(network), route_(route) {}

  std::vector<Segment> build() && {
    const Shape& shape = *network_.shape_;
    add_embedding();
    if (shape.loop) {
      add_blocks(0, shape.loop->first);
      add_loop(*shape.loop);
    }
    add_blocks(shape.loop ? shape.loop->end : 0, shape.depth());
    add_head();
    return std::move(segments_);
  }

 private:
  using Run = std::function<Signals(const Signals&, const Pass&)>;

  Segment& add(Segment segment, Run run) {
    segment.constant = constant_;
    Pass pass = *route_.pass;
    pass.visit = visits_;
    segment.run = [run = std::move(run), pass](const Signals& in) mutable {
      Signals out = run(in, pass);
      pass.repeats = true;
      pass.sizes = nullptr;
      return out;
    };
    return segments_.emplace_back(std::move(segment));
  }

  void add_embedding() {
    const Embedding& embedding = network_.embedding_;
    add({.name = "embedding",
         .units = {embedding.unit()},
         .backward_reads_weights = embedding.backward_reads_weights()},
        [&embedding](const Signals&, const Pass& pass) { return embedding(pass); });
    if (!network_.anchor_) return;
    add({.name = "anchor", .reads = {signal::kLookup}, .units = {network_.anchor_unit_}},
        [&anchor = *network_.anchor_](const Signals& in, const Pass& pass) {
          return anchor(in.at(signal::kLookup), pass);
        });
  }

  void add_blocks(int64_t first, int64_t end) {
    for (int64_t layer = first; layer < end; ++layer, ++visits_) {
      const Block& block = network_.blocks_[layer];
      add({.name = "block " + std::to_string(layer),
           .reads = block.reads(),
           .recompute = route_.recompute.whole_block(layer),
           .units = block.units()},
          std::cref(block));
    }
  }

  void add_loop(const LoopShape& loop) {
    const Shape& shape = *network_.shape_;
    // The gradient of the first state that has one passes the constant iterations, and ends here.
    add({.name = "first state", .reads = {signal::kStream}},
        [&shape, seed = route_.seed](const Signals& in, const Pass& pass) -> Signals {
          return {{signal::kLoopInput, in.at(signal::kStream).alias()},
                  {signal::kStream, first_state(shape, seed, pass)}};
        });
    const LoopAdapter& adapter = network_.adapter_.value();
    for (int64_t iteration = 0; iteration < route_.depth.iterations; ++iteration) {
      constant_ = iteration < route_.depth.constant();
      add({.name = "adapter",
           .reads = {signal::kStream, signal::kLoopInput},
           .recompute = route_.recompute.every > 0,
           .units = {adapter.unit()}},
          [&adapter](const Signals& in, const Pass& pass) -> Signals {
            return {{signal::kStream,
                     adapter(in.at(signal::kStream), in.at(signal::kLoopInput), pass)}};
          });
      add_blocks(loop.first, loop.end);
    }
    constant_ = false;
    if (shape.norm.position != NormPosition::kSandwich) return;
    const Head& head = network_.head_.value();
    add({.name = "last state", .reads = {signal::kStream}, .units = {head.unit()}},
        [&head](const Signals& in, const Pass& pass) -> Signals {
          return {{signal::kStream, head.normed_stream(in.at(signal::kStream), pass)}};
        });
  }

  void add_head() {
    const Head& head = network_.head_.value();
    Segment& segment = add({.name = "head",
                            .reads = {signal::kStream},
                            .units = {head.unit()},
                            .adds_gradients_early = true},
                           [&head, &finish = route_.finish](const Signals& in, const Pass& pass) {
                             return finish(head, in.at(signal::kStream), pass);
                           });
    if (network_.shape_->tied) segment.units.push_back(network_.embedding_.unit());
  }

  const Network& network_;
  const Route& route_;
  std::vector<Segment> segments_;
  size_t visits_ = 0;
  bool constant_ = false;
};

std::vector<Segment> Network::segments(const Route& route) const {
  return Builder(*this, route).build();
}

}  // namespace ingot::model
