#pragma once

#include "model/inventory.h"

namespace ingot::model {

/// From the stream [N, D] to logits. It is the last unit of the store. The members of a tensor
/// group give it the same tokens, and get the same results.
class Head {
 public:
  explicit Head(Inventory& inventory);

  size_t unit() const { return unit_; }

  /// See ops::head_loss.
  ops::HeadLoss loss(const at::Tensor& stream, const at::Tensor& targets, ops::LossOptions options,
                     const Pass& pass) const;
  /// [N, V] in fp32, without gradients.
  at::Tensor logits(const at::Tensor& stream, const Pass& pass) const;
  /// The final norm alone, in fp32, which a sandwich model also applies after its loop, to any
  /// tokens.
  at::Tensor normed_stream(const at::Tensor& stream, const Pass& pass) const;
  void measure(const at::Tensor& stream, const Pass& pass) const;

 private:
  at::Tensor input(const at::Tensor& stream, const Pass& pass) const;

  const Shape* shape_;
  size_t unit_;
  params::Range ids_;  // that this rank has
  ops::Norm norm_;
  params::Weight weight_;
};

}  // namespace ingot::model
