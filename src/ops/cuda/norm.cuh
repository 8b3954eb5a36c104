// A block takes a row. Later passes over it find it in the caches.
#pragma once

#include "ops/cpu/norm.h"
#include "ops/cuda/sums.cuh"

namespace ingot::ops::cuda {
namespace {

template <class T, int N>
__global__ void __launch_bounds__(kRowThreads) norm_kernel(const cpu::NormForward args) {
  const Lanes<N> lanes;
  const int64_t width = args.normed.columns;
  const bool centers = args.means != nullptr;
  for_rows(args.normed.rows, [&](int64_t row) {
    const float* residual = row_of<float>(args.residual, row);
    const T* branch = row_of<T>(args.branch, row);
    float* stream = row_of<float>(args.stream, row);
    float sum = 0;  // of the squares, or first of the values
    for_columns<N>(width, [&](int at) {
      Pack<N> x = load(residual + at, lanes);
      if (branch != nullptr) {
        x = x + load(branch + at, lanes);
        store(x, stream + at);
      }
      sum += (centers ? x : x * x).sum();
    });
    float mean = 0;
    if (centers) {
      mean = over_block(sum) / static_cast<float>(width);
      sum = 0;
      for_columns<N>(width, [&](int at) {
        const Pack<N> distance = load(stream + at, lanes) - mean;
        sum += (distance * distance).sum();
      });
    }
    const float scale = 1 / sqrtf(over_block(sum) / static_cast<float>(width) + args.eps);
    if (threadIdx.x == 0) {
      args.scales[row] = scale;
      if (centers) args.means[row] = mean;
    }
    T* normed = row_of<T>(args.normed, row);
    for_columns<N>(width, [&](int at) {
      const Pack<N> x = (load(stream + at, lanes) - mean) * scale * load(args.gain + at, lanes);
      store(args.bias == nullptr ? x : x + load(args.bias + at, lanes), normed + at);
    });
  });
}

template <class T, int N>
__global__ void __launch_bounds__(kRowThreads)
    norm_backward_kernel(const cpu::NormBackward args, float* gain_shares) {
  const Lanes<N> lanes;
  const int64_t width = args.stream.columns;
  const bool centers = args.means != nullptr;
  ColumnShare<N> gain_grad(gain_shares, width);
  for_rows(args.stream.rows, [&](int64_t row) {
    const float* stream = row_of<float>(args.stream, row);
    const T* normed_grad = row_of<T>(args.normed_grad, row);
    const float scale = args.scales[row];
    const float mean = centers ? args.means[row] : 0;
    float dot = 0;
    float total = 0;
    for_columns<N>(width, [&](int at) {
      const Pack<N> grad = load(normed_grad + at, lanes);
      const Pack<N> gain = load(args.gain + at, lanes);
      const Pack<N> product = grad * (load(stream + at, lanes) - mean) * scale;
      gain_grad.add(at, product);
      dot += (product * gain).sum();
      total += (grad * gain).sum();
    });
    const float pull = over_block(dot) / static_cast<float>(width) * scale;
    const float level = centers ? over_block(total) / static_cast<float>(width) : 0;
    const float* stream_grad = row_of<float>(args.stream_grad, row);
    float* residual_grad = row_of<float>(args.residual_grad, row);
    T* branch_grad = row_of<T>(args.branch_grad, row);
    for_columns<N>(width, [&](int at) {
      const Pack<N> direct = load(normed_grad + at, lanes) * load(args.gain + at, lanes) - level;
      Pack<N> grad = (direct - (load(stream + at, lanes) - mean) * pull) * scale;
      if (stream_grad != nullptr) grad = grad + load(stream_grad + at, lanes);
      store(grad, residual_grad + at);
      if (branch_grad != nullptr) store(grad, branch_grad + at);
    });
  });
  gain_grad.finish();
}

void norm(const cpu::NormForward& args) {
  const auto run = [&]<class T, int N>(T /*element*/, Lanes<N> /*lanes*/) {
    launch(norm_kernel<T, N>, blocks_for_rows(args.normed.rows),
           threads_for_row(args.normed.columns / N), args);
  };
  with_packs(args.normed.type, run, args.residual, args.branch, args.gain, args.bias, args.stream,
             args.normed);
}

void norm_backward(const cpu::NormBackward& args) {
  const int64_t blocks = blocks_with_shares(args.stream.rows, /*least_each=*/4);
  const ColumnSum gain_grad(args.gain_grad, blocks, args.stream.columns);
  const auto run = [&]<class T, int N>(T /*element*/, Lanes<N> /*lanes*/) {
    launch(norm_backward_kernel<T, N>, blocks, threads_for_row(args.stream.columns / N), args,
           gain_grad.shares());
  };
  with_packs(args.normed_grad.type, run, args.stream, args.gain, args.normed_grad, args.stream_grad,
             args.residual_grad, args.branch_grad);
  gain_grad.add_to_total();
}

}  // namespace
}  // namespace ingot::ops::cuda
