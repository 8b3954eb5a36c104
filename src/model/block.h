#pragma once

#include <variant>

#include "model/attention.h"
#include "model/experts.h"
#include "model/residual.h"

namespace ingot::model {

/// The decoder block: attention, then an MLP or experts, each added to the stream.
class Block {
 public:
  Block(Inventory& inventory, int64_t layer);

  /// Of the store: its own, then any of its experts and its statistics.
  const std::vector<size_t>& units() const { return units_; }
  std::vector<std::string> reads() const;

  /// Writes the stream, and whatever else later blocks need from this one.
  Signals operator()(const Signals& in, const Pass& pass) const;

 private:
  at::Tensor feed_forward(const at::Tensor& normed, const Pass& pass) const;
  at::Tensor mix_with_input(const at::Tensor& output, const at::Tensor& input) const;
  at::Tensor backout_sum(const Signals& in, const at::Tensor& output) const;

  const Shape* shape_;
  int64_t layer_;
  std::vector<size_t> units_;
  Attention attention_;
  std::variant<Mlp, Experts> mlp_;
  Residual around_attention_;
  Residual around_mlp_;
  params::Weight of_output_;  // the embedding mix's coefficients, in the first block
  params::Weight of_input_;
};

}  // namespace ingot::model
