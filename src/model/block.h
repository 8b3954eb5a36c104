#pragma once

#include "model/attention.h"
#include "model/mlp.h"
#include "model/residual.h"

namespace ingot::model {

/// The decoder block: attention, then an MLP, each added to the stream. It is one unit of the
/// store.
class Block {
 public:
  Block(Inventory& inventory, int64_t layer);

  size_t unit() const { return unit_; }
  std::vector<std::string> reads() const;

  /// Writes the stream, and whatever else later blocks need from this one.
  Signals operator()(const Signals& in, const Pass& pass) const;

 private:
  at::Tensor mix_with_input(const at::Tensor& output, const at::Tensor& input) const;
  at::Tensor backout_sum(const Signals& in, const at::Tensor& output) const;

  const Shape* shape_;
  int64_t layer_;
  size_t unit_;
  Attention attention_;
  Mlp mlp_;
  Residual around_attention_;
  Residual around_mlp_;
  params::Weight of_output_;  // the embedding mix's coefficients, in the first block
  params::Weight of_input_;
};

}  // namespace ingot::model
