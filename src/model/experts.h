#pragma once

#include "model/mlp.h"

namespace ingot::model {

/// What a sparse block has in place of its MLP: a router, experts, and perhaps a shared one.
class Experts {
 public:
  Experts(Inventory& inventory, int64_t layer);

  /// From x [N, D], in the compute type, to this rank's term of the branch.
  at::Tensor operator()(const at::Tensor& x, const Pass& pass) const;

 private:
  ops::Routes route(const at::Tensor& x, const Pass& pass) const;

  const Shape* shape_;
  int64_t layer_;
  parallel::Group* group_;
  params::Weight router_;
  at::Tensor bias_;
  std::vector<ops::Expert> own_;
  std::optional<Mlp> shared_;
};

}  // namespace ingot::model
