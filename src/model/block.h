#pragma once

#include "model/activation_sizes.h"
#include "model/shape.h"
#include "ops/op_set.h"
#include "params/store.h"

namespace ingot::model {

/// What all blocks of one pass share.
struct Pass {
  const ops::OpSet* ops;
  ops::Mask mask;
  ops::Angles angles;
  ops::Keep mlp_keeps;
  ActivationSizes* sizes = nullptr;
};

/// The decoder block: attention, then an MLP, each added to the stream from a normed copy of it.
class Block {
 public:
  static params::UnitSpec parameters(const Shape& shape, int64_t layer);

  /// `shape` must outlive it.
  Block(const Shape& shape, int64_t layer, const params::Store& store);

  size_t unit() const { return unit_; }

  /// stream [N, D], fp32. With a `slot`, the tokens continue the sequence that is cached there.
  at::Tensor forward(const at::Tensor& stream, const Pass& pass, ops::KvSlot* slot) const;

 private:
  at::Tensor attend(const at::Tensor& normed, const Pass& pass, ops::KvSlot* slot) const;
  at::Tensor mlp(const at::Tensor& normed, const Pass& pass) const;

  size_t unit_;
  const Shape* shape_;
  ops::RmsNorm attention_norm_;
  ops::Projection qkv_;
  ops::Projection out_;
  ops::RmsNorm mlp_norm_;
  ops::Projection gate_up_;
  ops::Projection down_;
};

/// The pieces that blocks, the embedding and the head are described and bound with.
params::ParameterSpec gain_spec(const Shape& shape, std::string name);
ops::RmsNorm bind_norm(const Shape& shape, const params::Store& store, const std::string& name);

}  // namespace ingot::model
