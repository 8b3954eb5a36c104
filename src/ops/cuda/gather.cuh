// Takes tokens to their experts' rows, with one term a sum, and brings the results back.
#pragma once

#include "ops/cpu/scatter.h"
#include "ops/cuda/grid.cuh"

namespace ingot::ops::cuda {
namespace {

template <class T, int N>
__global__ void __launch_bounds__(kThreads) gather_sum_kernel(const cpu::GatherSum args) {
  for_cells<N>(args.sums.rows, args.sums.columns, [&](int64_t row, int at) {
    Pack<N> sum;
    for (int64_t term = row * args.terms; term < (row + 1) * args.terms; ++term) {
      const int64_t id = args.ids[term];
      if (id >= args.table.rows) continue;
      sum = sum + load(row_of<T>(args.table, id) + at, Lanes<N>()) *
                      (args.weights == nullptr ? 1 : args.weights[term]);
    }
    store(sum, row_of<T>(args.sums, row) + at);
  });
}

void gather_sum(const cpu::GatherSum& args) {
  const auto run = [&]<class T, int N>(T /*element*/, Lanes<N> /*lanes*/) {
    launch(gather_sum_kernel<T, N>, blocks_for_cells(args.sums.rows * args.sums.columns / N),
           kThreads, args);
  };
  with_packs(args.sums.type, run, args.table, args.sums);
}

}  // namespace
}  // namespace ingot::ops::cuda
