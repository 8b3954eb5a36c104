#pragma once

#include "model/executor.h"
#include "model/inventory.h"

namespace ingot::model {

/// From ids to the stream. It is the first unit of the store, and the tokens' table its first
/// tensor.
class Embedding {
 public:
  explicit Embedding(Inventory& inventory);

  size_t unit() const { return unit_; }
  bool backward_reads_weights() const { return smear_gate_.has_value(); }

  Signals operator()(const Pass& pass) const;

 private:
  /// What each token takes over from the one before it.
  at::Tensor smear(const at::Tensor& lookup, const Linear& gate, const Pass& pass) const;
  /// Both take all tokens, and give this rank's.
  at::Tensor table_rows(const at::Tensor& ids, const Pass& pass) const;
  at::Tensor look_up(const at::Tensor& ids, const at::Tensor& positions, const Pass& pass) const;

  const Shape* shape_;
  size_t unit_;
  params::Range ids_;  // that this rank has
  params::Weight tokens_;
  params::Weight positions_;
  std::optional<Linear> smear_gate_;
  params::Weight smear_scale_;
  params::Weight backout_;  // every block reads it, so it travels as a signal
};

}  // namespace ingot::model
