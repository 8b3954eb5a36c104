#pragma once

#include "ops/cuda/activation.cuh"
#include "ops/cuda/cross_entropy.cuh"
#include "ops/cuda/embedding.cuh"
#include "ops/cuda/gather.cuh"
#include "ops/cuda/heads.cuh"
#include "ops/cuda/noise.cuh"
#include "ops/cuda/norm.cuh"
#include "ops/cuda/rotary.cuh"
#include "ops/cuda/update.cuh"

namespace ingot::ops::cuda {
namespace {

constexpr KernelTable kTable{
    .norm = norm,
    .norm_backward = norm_backward,
    .rotate = rotate,
    .shape_heads = shape_heads,
    .shape_heads_backward = shape_heads_backward,
    .activate = activate,
    .activate_backward = activate_backward,
    .cross_entropy = cross_entropy,
    .begin_cross_entropy = begin_cross_entropy,
    .finish_cross_entropy = finish_cross_entropy,
    .gather_sum = gather_sum,
    .drop = drop,
    .fill_normal = fill_normal,
    .round_stochastically = round_stochastically,
    .sum_squares = sum_squares,
    .descend = descend,
    .adam = adam,
    .adam_sums = adam_sums,
    .scatter_sorted = scatter_sorted,
};

}  // namespace
}  // namespace ingot::ops::cuda
