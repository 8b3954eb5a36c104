#pragma once

#include "ops/autograd.h"

namespace ingot::ops {

/// Looks up ids [N] (int64, each below V) in table [V, D] (fp32 or bf16), and gives fp32.
/// The backward pass touches only the rows that were looked up. The order of its sums is
/// fixed; in the portable form on a GPU, only under `train.deterministic`.
at::Tensor embedding(const at::Tensor& ids, const Weight& table);
at::Tensor embedding_portable(const at::Tensor& ids, const Weight& table);
at::Tensor embedding_reference(const at::Tensor& ids, const Weight& table);

}  // namespace ingot::ops
