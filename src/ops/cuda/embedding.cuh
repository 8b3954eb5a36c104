// The rows of one id are neighbours once sorted, so one thread can own their sum. A frequent id
// would keep it long, so its later rows are first summed a stretch at a time.
#pragma once

#include "ops/cuda/grid.cuh"
#include "ops/kernel_table.h"

namespace ingot::ops::cuda {
namespace {

constexpr int64_t kStretch = 64;

/// From the sorted place `first` to the end of its id or of its stretch.
template <int N>
INGOT_DEVICE Pack<N> sum_in_stretch(const SortedScatter& args, int64_t first, int at) {
  Pack<N> sum;
  int64_t place = first;
  do {
    sum = sum + load(row_of<float>(args.rows, args.order[place]) + at, Lanes<N>());
    ++place;
  } while (place % kStretch != 0 && place < args.rows.rows && args.ids[place] == args.ids[first]);
  return sum;
}

/// Row s of `sums` is for an id that runs on into stretch s + 1.
template <int N>
__global__ void __launch_bounds__(kThreads)
    sum_stretches_kernel(const SortedScatter args, const Matrix sums) {
  for_cells<N>(sums.rows, sums.columns, [&](int64_t stretch, int at) {
    const int64_t first = (stretch + 1) * kStretch;
    if (args.ids[first] != args.ids[first - 1]) return;
    store(sum_in_stretch<N>(args, first, at), row_of<float>(sums, stretch) + at);
  });
}

template <class T, int N>
__global__ void __launch_bounds__(kThreads)
    scatter_kernel(const SortedScatter args, const Matrix sums) {
  const Lanes<N> lanes;
  for_cells<N>(args.rows.rows, args.rows.columns, [&](int64_t first, int at) {
    const int64_t id = args.ids[first];
    if (id < 0 || id >= args.table.rows || (first > 0 && args.ids[first - 1] == id)) return;
    Pack<N> sum = sum_in_stretch<N>(args, first, at);
    for (int64_t stretch = first / kStretch;
         stretch < sums.rows && args.ids[(stretch + 1) * kStretch] == id; ++stretch) {
      sum = sum + load(row_of<float>(sums, stretch) + at, lanes);
    }
    T* total = row_of<T>(args.table, id) + at;
    store(load(total, lanes) + sum, total);
  });
}

void scatter_sorted(const SortedScatter& args) {
  const int64_t width = args.rows.columns;
  const int64_t stretches = std::max<int64_t>(args.rows.rows - 1, 0) / kStretch;
  const Scratch<float> room(stretches * width);
  const Matrix sums{room.data(), Type::kFp32, stretches, width, width};
  const auto run = [&]<class T, int N>(T /*element*/, Lanes<N> /*lanes*/) {
    launch(sum_stretches_kernel<N>, blocks_for_cells(stretches * width / N), kThreads, args, sums);
    launch(scatter_kernel<T, N>, blocks_for_cells(args.rows.rows * width / N), kThreads, args,
           sums);
  };
  with_packs(args.table.type, run, args.rows, args.table);
}

}  // namespace
}  // namespace ingot::ops::cuda
