#pragma once

#include "model/anchors.h"
#include "model/latent.h"
#include "model/tensor_names.h"

namespace ingot::model {

/// A block's attention, from its input to its branch.
class Attention {
 public:
  Attention(Inventory& inventory, int64_t layer);

  /// From this rank's tokens, in the compute type, to the same tokens of the branch. `in` holds the
  /// anchors, if it mixes any, and `out` gets the internal ones, if they come from this block.
  at::Tensor operator()(const at::Tensor& own, const Signals& in, Signals& out,
                        const Pass& pass) const;

  bool mixes() const { return mixer_.has_value(); }

 private:
  void take_projections(Inventory& inventory, const BlockNames& names);
  void shape_paths(Inventory& inventory, const BlockNames& names);
  void shape_internal_anchors(Inventory& inventory);
  ops::Tensors project(const at::Tensor& x, ops::HeadPaths heads, const Pass& pass) const;

  /// Queries, keys, values and any gates.
  ops::Tensors inputs(const at::Tensor& x, const Signals& signals, const Pass& pass) const;
  /// The same of all tokens, from this rank's.
  ops::Tensors gather_inputs(const at::Tensor& own, const Signals& in, Signals& out,
                             const Pass& pass) const;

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
