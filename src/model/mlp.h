#pragma once

#include "model/inventory.h"

namespace ingot::model {

/// A block's MLP, or one of its experts.
class Mlp {
 public:
  Mlp(Inventory& inventory, int64_t layer);
  /// The expert `module`, which is shared if it has no index.
  Mlp(Inventory& inventory, int64_t layer, const std::string& module,
      std::optional<params::ExpertIndex> index);

  /// From x [N, D], in the compute type, to this rank's term of the branch.
  at::Tensor operator()(const at::Tensor& x, const Pass& pass) const;
  /// Adds its first projections to the pass's sizes.
  void measure(const at::Tensor& x, const Pass& pass) const;

  ops::Expert as_expert() const { return {widen_.projection, down_.projection}; }

 private:
  struct Form {
    std::vector<std::string> widen;
    std::string down;
    int64_t width;
    bool bias = false;
    bool transposed = false;
    std::optional<params::ExpertIndex> expert;
  };

  void take_projections(Inventory& inventory, int64_t layer, const Form& form);
  at::Tensor with_inner_norm(const at::Tensor& x, const ops::Norm& norm, const Pass& pass) const;

  const Shape* shape_;
  Linear widen_;
  Linear down_;
  std::optional<ops::Norm> inner_norm_;
};

ops::MlpOptions mlp_options(const Shape& shape, const Pass& pass);

}  // namespace ingot::model
