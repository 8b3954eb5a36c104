#pragma once

#include <optional>

#include "model/executor.h"
#include "model/inventory.h"

// ExoFormer's anchors: projections of a token that are computed once and mixed into every block's.
namespace ingot::model {

/// The signal that carries a path's anchor.
std::string anchor_signal(Path path);
/// Those of the mixed paths.
std::vector<std::string> anchor_signals(const Shape& shape);

/// The tensor `anchor.p_norm`, if the path's anchor is normalised.
std::optional<ops::Norm> anchor_norm(Inventory& inventory, Path path);

/// Projects the embedding. An anchor has all tokens, and this rank's heads.
class ExogenousAnchor {
 public:
  explicit ExogenousAnchor(Inventory& inventory);

  Signals operator()(const at::Tensor& lookup, const Pass& pass) const;

 private:
  std::vector<Path> mixed_;
  ops::HeadPaths heads_;
  Linear projection_;
};

/// One block's coefficients, and the network that scales them for each token.
class AnchorMixer {
 public:
  /// `prefix` is that of the block's attention.
  AnchorMixer(Inventory& inventory, const std::string& prefix);

  /// Has `heads`, whose paths are in the order of Path, mix the anchors in `signals`.
  void direct(ops::HeadPaths& heads, const at::Tensor& normed, const Signals& signals,
              const Pass& pass) const;

 private:
  ByPath<std::optional<ops::Mixing>> mixings_;
  std::optional<std::pair<Linear, Linear>> scaler_;
};

}  // namespace ingot::model
