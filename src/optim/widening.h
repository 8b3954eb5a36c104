#pragma once

#include <functional>

#include "optim/algorithm.h"

// Algorithms see fp32 on the device of the weights. What is kept in bf16 or on the host is widened
// for them, and rounded once on its way back.
namespace ingot::optim {

/// The buffers themselves where they already suit, and otherwise copies.
State widened(const State& kept, at::Device device);
/// Stores those copies. `first` is their index in the whole tensor, on which the rounding depends.
void put_back(const State& wide, const State& kept, int64_t first, const Update& update);
/// Copies to the host go on a side stream. This puts them ahead of all later work on the GPU, so
/// that the next wait for it covers them.
void finish_putting_back();

enum class Access { kRead, kWrite };

/// Calls `visit(span, offset)` for pieces of what a rank keeps of a tensor, whose rounding
/// counts from the index `first`. They are small if they have to be widened, and under a GPU's
/// portable ops.
void for_each_piece(const Span& kept, int64_t first, const Update& update, Access access,
                    const std::function<void(const Span&, int64_t)>& visit);

}  // namespace ingot::optim
