#include "ops/cpu/norm.h"

#include <algorithm>
#include <cmath>

#include "base/memory_pool.h"
#include "base/units.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/norm.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {
namespace {

/// Each block of rows sums its own gain gradient, so the order of the sum ignores the threads.
constexpr int64_t kBlockRows = 32;

HWY_INLINE float mean_of(const float* values, int64_t size) {
  Vec sum = splat(0);
  for_vectors(size, [&](int64_t at, auto count) HWY_ATTR { sum += load(values + at, count); });
  return sum_lanes(sum) / static_cast<float>(size);
}

HWY_INLINE Vec squared_distances(const float* values, int64_t size, Vec mean) {
  Vec squares = splat(0);
  for_vectors(size, [&](int64_t at, auto count) HWY_ATTR {
    const Vec distance = fill_rest(load(values + at, count), count, mean) - mean;
    squares = hn::MulAdd(distance, distance, squares);
  });
  return squares;
}

void forward(const NormForward& args) {
  const int64_t width = args.normed.columns;
  for_rows(args.normed, [&]<class T>(int64_t row, T /*element*/) HWY_ATTR {
    const float* residual = args.residual.row<float>(row);
    const T* branch = args.branch.row<T>(row);
    float* stream = args.stream.row<float>(row);
    Vec squares = splat(0);
    for_vectors(width, [&](int64_t at, auto count) HWY_ATTR {
      Vec x = load(residual + at, count);
      if (branch != nullptr) {
        x += load(branch + at, count);
        store(x, stream + at, count);
      }
      squares = hn::MulAdd(x, x, squares);
    });
    Vec mean = splat(0);
    if (args.means != nullptr) {
      args.means[row] = mean_of(stream, width);
      mean = splat(args.means[row]);
      squares = squared_distances(stream, width, mean);
    }
    const float scale = 1 / std::sqrt(sum_lanes(squares) / static_cast<float>(width) + args.eps);
    args.scales[row] = scale;
    const float* gain = args.gain;
    const float* bias = args.bias;
    T* normed = args.normed.row<T>(row);
    for_vectors(width, [&](int64_t at, auto count) HWY_ATTR {
      const Vec x = (load(stream + at, count) - mean) * splat(scale) * load(gain + at, count);
      store(bias == nullptr ? x : x + load(bias + at, count), normed + at, count);
    });
  });
}

template <class T>
void backward_row(const NormBackward& args, int64_t row, float* gain_grad) {
  const int64_t width = args.stream.columns;
  const float* gain = args.gain;
  const float* stream = args.stream.row<float>(row);
  const T* normed_grad = args.normed_grad.row<T>(row);
  const Vec scale = splat(args.scales[row]);
  const bool centers = args.means != nullptr;
  const Vec mean = splat(centers ? args.means[row] : 0);
  Vec dot = splat(0);
  Vec total = splat(0);
  for_vectors(width, [&](int64_t at, auto count) HWY_ATTR {
    const Vec product = load(normed_grad + at, count) * (load(stream + at, count) - mean) * scale;
    total = hn::MulAdd(load(normed_grad + at, count), load(gain + at, count), total);
    store(load(gain_grad + at) + product, gain_grad + at);
    dot = hn::MulAdd(product, load(gain + at, count), dot);
  });
  const Vec pull = splat(sum_lanes(dot) / static_cast<float>(width)) * scale;
  const Vec level = splat(centers ? sum_lanes(total) / static_cast<float>(width) : 0);
  const float* stream_grad = args.stream_grad.row<float>(row);
  float* residual_grad = args.residual_grad.row<float>(row);
  T* branch_grad = args.branch_grad.row<T>(row);
  for_vectors(width, [&](int64_t at, auto count) HWY_ATTR {
    const Vec direct = load(normed_grad + at, count) * load(gain + at, count) - level;
    Vec grad = hn::NegMulAdd(load(stream + at, count) - mean, pull, direct) * scale;
    if (stream_grad != nullptr) grad += load(stream_grad + at, count);
    store(grad, residual_grad + at, count);
    if (branch_grad != nullptr) store(grad, branch_grad + at, count);
  });
}

void backward(const NormBackward& args) {
  const int64_t rows = args.stream.rows;
  const int64_t width = args.stream.columns;
  const int64_t padded = round_up(width, kLanes);
  const int64_t blocks = ceil_div(rows, kBlockRows);
  const PoolBuffer<float> sums(blocks * padded);
  parallel_ranges(blocks, kBlockRows * width, [&](int64_t begin, int64_t end) HWY_ATTR {
    std::fill(sums.data() + begin * padded, sums.data() + end * padded, 0.0F);
    with_element(args.normed_grad.type, [&]<class T>(T /*element*/) HWY_ATTR {
      for (int64_t row = begin * kBlockRows; row < std::min(rows, end * kBlockRows); ++row) {
        backward_row<T>(args, row, sums.data() + row / kBlockRows * padded);
      }
    });
  });
  if (args.gain_grad == nullptr) return;
  parallel_ranges(padded / kLanes, blocks * kLanes, [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t at = begin * kLanes; at < end * kLanes; at += kLanes) {
      Vec sum = splat(0);
      for (int64_t block = 0; block < blocks; ++block)
        sum += load(sums.data() + block * padded + at);
      const int64_t count = std::min(kLanes, width - at);
      store(load(args.gain_grad + at, count) + sum, args.gain_grad + at, count);
    }
  });
}

}  // namespace
}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::ops::cpu {

HWY_EXPORT(forward);
HWY_EXPORT(backward);

void norm(const NormForward& args) { HWY_DYNAMIC_DISPATCH(forward)(args); }
void norm_backward(const NormBackward& args) { HWY_DYNAMIC_DISPATCH(backward)(args); }

}  // namespace ingot::ops::cpu
#endif
