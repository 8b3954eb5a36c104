#pragma once

#include "ops/cpu/rotary.h"
#include "ops/cuda/grid.cuh"

namespace ingot::ops::cuda {
namespace {

/// A thread takes both packs of a pair, so it can work in place. The grid therefore covers only
/// `width` columns: those of each head but the second of each pair.
template <class T, int N>
__global__ void __launch_bounds__(kThreads) rotate_kernel(const cpu::Rotation args, int64_t width) {
  const Lanes<N> lanes;
  const cpu::Angles& angles = args.angles;
  const int half = static_cast<int>(angles.cos.columns);
  const int per_head = static_cast<int>(angles.before + half + angles.after);
  for_cells<N>(args.from.rows, width, [&](int64_t row, int cell) {
    const int angle = cell % per_head - static_cast<int>(angles.before);
    const int at = cell + (cell / per_head + (angle < half ? 0 : 1)) * half;
    const T* from = row_of<T>(args.from, row) + at;
    T* to = row_of<T>(args.to, row) + at;
    if (angle < 0 || angle >= half) {
      if (to != from) store(load(from, lanes), to);
      return;
    }
    const Pack<N> cos = load(row_of<float>(angles.cos, row) + angle, lanes);
    const Pack<N> sin =
        load(row_of<float>(angles.sin, row) + angle, lanes) * (args.inverse ? -1.0F : 1.0F);
    const Pack<N> a = load(from, lanes);
    const Pack<N> b = load(from + half, lanes);
    store(a * cos - b * sin, to);
    store(b * cos + a * sin, to + half);
  });
}

void rotate(const cpu::Rotation& args) {
  const cpu::Angles& angles = args.angles;
  const int64_t heads = args.from.columns / angles.head_size();
  const int64_t width = args.from.columns - heads * angles.cos.columns;
  const auto run = [&]<class T, int N>(T /*element*/, Lanes<N> /*lanes*/) {
    launch(rotate_kernel<T, N>, blocks_for_cells(args.from.rows * width / N), kThreads, args,
           width);
  };
  with_packs(args.from.type, run, args.from, args.to, angles.cos, angles.sin, angles.before,
             angles.after);
}

}  // namespace
}  // namespace ingot::ops::cuda
