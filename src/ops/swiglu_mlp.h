#pragma once

#include "ops/linear.h"

namespace ingot::ops {

/// What the backward pass is given besides the input. The rest it computes again, to the same bits.
enum class Keep { kProjections, kNothing };

/// down(silu(gate(x)) * up(x)) for x [N, D]. `gate_up` has the I gate rows, then the I up rows.
/// The backward pass forms the product of the 2I projections again, and works in place.
at::Tensor swiglu_mlp(const at::Tensor& x, const Projection& gate_up, const Projection& down,
                      Keep keep);
at::Tensor swiglu_mlp_portable(const at::Tensor& x, const Projection& gate_up,
                               const Projection& down, Keep keep);
at::Tensor swiglu_mlp_reference(const at::Tensor& x, const Projection& gate_up,
                                const Projection& down, Keep keep);

}  // namespace ingot::ops
