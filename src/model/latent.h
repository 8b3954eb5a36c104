#pragma once

#include "model/inventory.h"

namespace ingot::model {

/// DeepSeek's way to queries, keys and values: through narrow, normed latents, with one rotary key
/// for all heads.
class LatentProjection {
 public:
  /// `prefix` is that of the block's attention.
  LatentProjection(Inventory& inventory, const std::string& prefix);

  /// Attention has one size of head, so the shorter of keys and values is filled up with zeros.
  int64_t head_dim() const;

  /// Of x [N, D], in the compute type; this rank's heads.
  ops::Qkv operator()(const at::Tensor& x, const ops::Angles& angles, const Pass& pass) const;
  /// Attention's output without the filling.
  at::Tensor trimmed(const at::Tensor& mixed) const;

 private:
  struct Bottleneck {
    Linear projection;
    ops::HeadPath latent;
  };

  at::Tensor queries(const at::Tensor& x, ops::Angles angles, const Pass& pass) const;

  LatentShape sizes_;
  int64_t heads_;
  std::optional<Bottleneck> into_queries_;
  Linear to_queries_;
  Bottleneck into_keys_;  // and the rotary key
  Linear to_keys_;        // and the values
};

}  // namespace ingot::model
