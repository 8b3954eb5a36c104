#pragma once

#include "ops/cpu/matrix.h"

namespace ingot::ops::cpu {

/// hidden [N, I] = silu(gate) * up, from gate_up [N, 2I].
void swiglu(const Matrix& gate_up, const Matrix& hidden);

/// On entry `hidden` holds its gradient. On return `gate_up` holds its own gradient, and `hidden`
/// holds the forward result again, which therefore need not be kept.
void swiglu_backward(const Matrix& gate_up, const Matrix& hidden);

}  // namespace ingot::ops::cpu
