#pragma once

#include "model/anchors.h"
#include "model/latent.h"
#include "model/tensor_names.h"

namespace ingot::model {

/// A block's attention, from its input to its branch.
class Attention {
 public:
  Attention(Inventory& inventory, int64_t layer);

  /// From x [N, D], in the compute type, to this rank's tokens of the branch. `signals` holds the
  /// anchors, if it mixes any.
  at::Tensor operator()(const at::Tensor& x, const Signals& signals, const Pass& pass) const;

  bool mixes() const { return mixer_.has_value(); }
  /// The internal anchors, if this is the block that they come from.
  Signals anchors(const at::Tensor& x, const Pass& pass) const;

 private:
  void take_projections(Inventory& inventory, const BlockNames& names);
  void shape_paths(Inventory& inventory, const BlockNames& names);
  void shape_internal_anchors(Inventory& inventory);
  ops::Tensors project(const at::Tensor& x, ops::HeadPaths heads, const Pass& pass) const;

  /// Queries, keys, values and any gates.
  ops::Tensors inputs(const at::Tensor& x, const Signals& signals, const Pass& pass) const;

  const Shape* shape_;
  LayerShape layer_;
  int64_t first_head_;
  ops::Rescoring rescoring_;
  std::optional<LatentProjection> latent_;  // in place of the next five
  Linear inward_;                           // to q, k and v, and to g unless that is apart
  std::optional<Linear> gate_;              // where it cannot join a transposed matrix
  ops::HeadPaths heads_;                    // in the order of Path
  ops::HeadPaths internal_anchor_;          // the same, or empty
  std::optional<AnchorMixer> mixer_;
  Linear out_;
  std::optional<ops::Norm> out_norm_;
};

}  // namespace ingot::model
