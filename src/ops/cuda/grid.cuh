// Who takes what. A grid follows from the sizes alone, so no sum depends on the GPU.
#pragma once

#include <algorithm>

#include "base/units.h"
#include "ops/cuda/packs.cuh"

namespace ingot::ops::cuda {
namespace {

constexpr int kWarp = 32;
constexpr int kThreads = 256;     // of a block, unless it takes whole rows
constexpr int kRowThreads = 512;  // the most of one that does

inline int64_t blocks_for_rows(int64_t rows) { return std::min(rows, kMostBlocks); }
inline int64_t blocks_for_cells(int64_t cells) {
  return blocks_for_rows(ceil_div(cells, kThreads));
}
inline int threads_for_row(int64_t packs) {
  return static_cast<int>(std::clamp<int64_t>(round_up(packs, kWarp), kWarp, kRowThreads));
}

/// Calls `visit(row)` for the rows of this block, in all of its threads.
template <class Visit>
INGOT_DEVICE void for_rows(int64_t rows, Visit visit) {
  for (int64_t row = blockIdx.x; row < rows; row += gridDim.x) visit(row);
}

/// Calls `visit(column)` for this thread's packs of such a row. They are the same in every row.
template <int N, class Visit>
INGOT_DEVICE void for_columns(int64_t width, Visit visit) {
  for (int at = threadIdx.x * N; at < width; at += blockDim.x * N) visit(at);
}

/// Calls `visit(index)` for this thread's share of the indices of the whole grid.
template <class Visit>
INGOT_DEVICE void for_indices(int64_t count, Visit visit) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t at = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; at < count; at += step)
    visit(at);
}

/// The same as `visit(row, column)`, for the packs of a matrix.
template <int N, class Visit>
INGOT_DEVICE void for_cells(int64_t rows, int64_t width, Visit visit) {
  const int64_t packs = width / N;
  for_indices(rows * packs,
              [&](int64_t at) { visit(at / packs, static_cast<int>(at % packs) * N); });
}

/// The same as `visit(index, lanes)`, for an array of any size: packs, then single values.
template <int N, class Visit>
INGOT_DEVICE void for_elements(int64_t size, Visit visit) {
  for_indices(size / N, [&](int64_t pack) { visit(pack * N, Lanes<N>()); });
  for_indices(size % N, [&](int64_t rest) { visit(size - 1 - rest, Lanes<1>()); });
}

}  // namespace
}  // namespace ingot::ops::cuda
