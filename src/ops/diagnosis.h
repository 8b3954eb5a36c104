#pragma once

#include "base/json.h"

// What `ingot doctor` finds out.
namespace ingot::ops {

/// `cpu`, `cuda` and `libraries`: see docs/commands.md.
Json describe_machine();

/// Runs the standard case of every op, in each type, on each instruction set and on the GPU if one
/// is usable. Gives a list of {device, form, type, op, error, limit, ok}, with `failure` in an
/// entry whose op threw.
Json check_kernels();

}  // namespace ingot::ops
