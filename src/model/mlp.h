#pragma once

#include "model/inventory.h"

namespace ingot::model {

/// A block's MLP, from its input to its branch.
class Mlp {
 public:
  Mlp(Inventory& inventory, int64_t layer);

  /// x [N, D], in the compute type.
  at::Tensor operator()(const at::Tensor& x, const Pass& pass) const;

 private:
  at::Tensor with_inner_norm(const at::Tensor& x, const ops::Norm& norm, const Pass& pass) const;

  const Shape* shape_;
  Linear widen_;
  Linear down_;
  std::optional<ops::Norm> inner_norm_;
};

}  // namespace ingot::model
