#pragma once

#include "ops/cpu/activation.h"
#include "ops/cpu/cross_entropy.h"
#include "ops/cpu/heads.h"
#include "ops/cpu/noise.h"
#include "ops/cpu/norm.h"
#include "ops/cpu/scatter.h"
#include "ops/cpu/sum_squares.h"
#include "ops/cpu/update.h"

namespace ingot::ops {

/// table[ids[n]] += rows[order[n]]. Each id's rows are summed in fp32 and in a fixed order first.
struct SortedScatter {
  cpu::Matrix rows;      // [N, D]  fp32
  const int64_t* ids;    // [N]     rising
  const int64_t* order;  // [N]
  cpu::Matrix table;
};

/// In one row of a Shaping on a GPU.
inline constexpr int64_t kMostNormGroups = 1024;

/// The kernels of one kind of device, whose memory all pointers are in. ops/cpu/ has the contracts,
/// and the comments here say where a GPU's differ.
struct KernelTable {
  decltype(cpu::norm)* norm;
  decltype(cpu::norm_backward)* norm_backward;
  decltype(cpu::rotate)* rotate;
  decltype(cpu::shape_heads)* shape_heads;
  /// `vectors` is one block, which it adds to.
  decltype(cpu::shape_heads_backward)* shape_heads_backward;
  decltype(cpu::activate)* activate;
  decltype(cpu::activate_backward)* activate_backward;
  /// A target that is not among the logits makes its loss NaN.
  decltype(cpu::cross_entropy)* cross_entropy;
  decltype(cpu::begin_cross_entropy)* begin_cross_entropy;
  decltype(cpu::finish_cross_entropy)* finish_cross_entropy;
  /// An id past the table adds nothing.
  decltype(cpu::gather_sum)* gather_sum;
  decltype(cpu::drop)* drop;
  decltype(cpu::fill_normal)* fill_normal;
  decltype(cpu::round_stochastically)* round_stochastically;
  decltype(cpu::sum_squares)* sum_squares;
  decltype(cpu::descend)* descend;
  decltype(cpu::adam)* adam;
  decltype(cpu::adam_sums)* adam_sums;
  /// Only on a GPU.
  void (*scatter_sorted)(const SortedScatter& args);
};

}  // namespace ingot::ops
