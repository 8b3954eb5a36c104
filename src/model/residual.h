#pragma once

#include "model/inventory.h"
#include "model/tensor_names.h"

namespace ingot::model {

/// The residual stream, with a branch that is still to be added, so that the next norm can do that
/// as it reads.
struct Stream {
  at::Tensor sum;      // [n, D], fp32: this rank's tokens
  at::Tensor pending;  // in the compute type; may be undefined
  ops::AddNorm entry;  // the norm in front of the branch that is under way, if it has one

  at::Tensor total() const;
};

/// The way from the stream into a branch and back: the norms, wherever they stand, and dropout.
class Residual {
 public:
  /// `site` tells its dropout from that of the block's other branch.
  Residual(Inventory& inventory, const NormNames& names, std::string site);

  /// The branch's input, in the compute type. It must not be read after `leave`.
  at::Tensor enter(Stream& stream, const Pass& pass) const;
  void leave(Stream& stream, at::Tensor branch, const Pass& pass) const;

 private:
  std::optional<ops::Norm> before_;
  std::optional<ops::Norm> after_;
  std::optional<ops::Norm> of_sum_;
  double dropout_;
  std::string site_;
};

}  // namespace ingot::model
