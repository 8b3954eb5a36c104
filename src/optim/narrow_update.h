#pragma once

#include "base/random.h"
#include "optim/algorithm.h"

namespace ingot::optim {

/// The state that `Rounding::kKahan` adds after an algorithm's own, for weights in bf16.
inline constexpr std::string_view kCarryState = "carry";

/// Updates one tensor whose weights or state are kept in bf16. A piece at a time is widened, given
/// to the algorithm and rounded once, so no algorithm knows of bf16. `random` is that of this
/// tensor and step.
void apply_narrow(const Algorithm& algorithm, const Span& span, const Update& update,
                  const Random& random, const ops::OpSet& ops);

}  // namespace ingot::optim
