#pragma once

#include "ops/linear.h"

namespace ingot::ops {

/// down(silu(gate(x)) * up(x)) for x [N, D]. `gate_up` has the I gate rows, then the I up rows.
/// Keeps x and the 2I projections. The backward pass forms their product again, and works in place.
at::Tensor swiglu_mlp(const at::Tensor& x, const Projection& gate_up, const Projection& down);
at::Tensor swiglu_mlp_portable(const at::Tensor& x, const Projection& gate_up,
                               const Projection& down);
at::Tensor swiglu_mlp_reference(const at::Tensor& x, const Projection& gate_up,
                                const Projection& down);

}  // namespace ingot::ops
