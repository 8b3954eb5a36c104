#pragma once

#include "ops/autograd.h"
#include "parallel/group.h"

namespace ingot::ops {

struct LossOptions {
  double scale = 1;     // one over the targets of the whole step
  double z_loss = 0;    // the weight of logsumexp(logits)^2
  int64_t chunk = 1;    // tokens whose logits exist at once
  double soft_cap = 0;  // c turns a logit t into c tanh(t / c); 0 is none
  /// If set, its members each have a part of the head, and the same x and targets. All get the same
  /// losses, and a share of the gradient of x. No part is empty. A chunk takes one collective.
  parallel::Group* spread = nullptr;
  int64_t first_id = 0;  // of this member's part
};

struct HeadLoss {
  at::Tensor objective;  // fp64 scalar: scale * (sums[0] + sums[1]). Its gradient must be 1.
  at::Tensor sums;       // fp64 [2]: of the cross-entropies, and of the weighted z terms
  at::Tensor losses;     // [N] the cross-entropies
};

/// The cross-entropy of the logits x Wᵀ, a chunk of tokens at a time.
///   x  [N, D]  N may be 0     head  [V, D]  of the same type     targets  [N]  int64, below V
/// Logits and softmax are fp32. While gradients are recorded, each chunk's gradients are formed at
/// once and the head's is added to its buffer, so call it only once per backward pass.
HeadLoss head_loss(const at::Tensor& x, const Weight& head, const at::Tensor& targets,
                   const LossOptions& options);
HeadLoss head_loss_portable(const at::Tensor& x, const Weight& head, const at::Tensor& targets,
                            const LossOptions& options);
HeadLoss head_loss_reference(const at::Tensor& x, const Weight& head, const at::Tensor& targets,
                             const LossOptions& options);

/// cap * tanh(x / cap), or x if the cap is 0.
at::Tensor soft_capped(const at::Tensor& x, double cap);

/// A chunk that keeps the products efficient and the logits within 64 MB where it can, or within
/// 1 GB on a GPU.
int64_t default_loss_chunk(int64_t vocab_size, at::Device device);

}  // namespace ingot::ops
