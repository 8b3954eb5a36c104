#pragma once

#include "model/inventory.h"

namespace ingot::model {

/// Joins a recurrent model's state to the prelude's output at the start of each iteration.
class LoopAdapter {
 public:
  explicit LoopAdapter(Inventory& inventory);

  size_t unit() const { return unit_; }

  /// All are [n, D], fp32: this rank's tokens.
  at::Tensor operator()(const at::Tensor& state, const at::Tensor& input, const Pass& pass) const;

 private:
  size_t unit_;
  Linear projection_;
};

/// The state before the first iteration: [n, D], fp32. In training each value is a function of its
/// row's noise and its place in the row. Otherwise it is one of `seed` and the token's position.
at::Tensor first_state(const Shape& shape, uint64_t seed, const Pass& pass);

}  // namespace ingot::model
