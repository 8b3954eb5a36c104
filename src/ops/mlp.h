#pragma once

#include "ops/cpu/activation.h"
#include "ops/linear.h"

namespace ingot::ops {

using cpu::Activation;

/// What the backward pass is given besides the input. The rest it computes again, to the same bits.
enum class Keep { kProjections, kNothing };

struct MlpOptions {
  Activation activation = Activation::kSilu;
  bool gated = true;
  Keep keep = Keep::kProjections;
};

/// down(activation(gate(x)) * up(x)) for x [N, D]. `widen` has the I gate rows, then the I up rows;
/// an MLP that is not gated has only the first. The backward pass forms the hidden values again,
/// and works in place.
at::Tensor mlp(const at::Tensor& x, const Projection& widen, const Projection& down,
               const MlpOptions& options);
at::Tensor mlp_portable(const at::Tensor& x, const Projection& widen, const Projection& down,
                        const MlpOptions& options);
at::Tensor mlp_reference(const at::Tensor& x, const Projection& widen, const Projection& down,
                         const MlpOptions& options);

/// activation(gate) * up, both [N, I] and of one type; `up` may be undefined. Keeps both.
at::Tensor activate(const at::Tensor& gate, const at::Tensor& up, Activation activation);
at::Tensor activate_reference(const at::Tensor& gate, const at::Tensor& up, Activation activation);

/// The gate and, if `gated`, the up half of an MLP's projections.
std::pair<at::Tensor, at::Tensor> halves_of(const at::Tensor& projected, bool gated);

}  // namespace ingot::ops
