#include "ops/cpu/rms_norm.h"

#include <algorithm>
#include <cmath>

#include "base/memory_pool.h"
#include "base/units.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/rms_norm.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {
namespace {

/// Each block of rows sums its own gain gradient, so the order of the sum ignores the threads.
constexpr int64_t kBlockRows = 32;

void forward(const RmsNormForward& args) {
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
    const float scale = 1 / std::sqrt(sum_lanes(squares) / static_cast<float>(width) + args.eps);
    args.scales[row] = scale;
    const float* gain = args.gain;
    T* normed = args.normed.row<T>(row);
    for_vectors(width, [&](int64_t at, auto count) HWY_ATTR {
      store(load(stream + at, count) * splat(scale) * load(gain + at, count), normed + at, count);
    });
  });
}

template <class T>
void backward_row(const RmsNormBackward& args, int64_t row, float* gain_grad) {
  const int64_t width = args.stream.columns;
  const float* gain = args.gain;
  const float* stream = args.stream.row<float>(row);
  const T* normed_grad = args.normed_grad.row<T>(row);
  const Vec scale = splat(args.scales[row]);
  Vec dot = splat(0);
  for_vectors(width, [&](int64_t at, auto count) HWY_ATTR {
    const Vec product = load(normed_grad + at, count) * load(stream + at, count) * scale;
    store(load(gain_grad + at) + product, gain_grad + at);
    dot = hn::MulAdd(product, load(gain + at, count), dot);
  });
  const Vec pull = splat(sum_lanes(dot) / static_cast<float>(width)) * scale;
  const float* stream_grad = args.stream_grad.row<float>(row);
  float* residual_grad = args.residual_grad.row<float>(row);
  T* branch_grad = args.branch_grad.row<T>(row);
  for_vectors(width, [&](int64_t at, auto count) HWY_ATTR {
    const Vec direct = load(normed_grad + at, count) * load(gain + at, count);
    Vec grad = hn::NegMulAdd(load(stream + at, count), pull, direct) * scale;
    if (stream_grad != nullptr) grad += load(stream_grad + at, count);
    store(grad, residual_grad + at, count);
    if (branch_grad != nullptr) store(grad, branch_grad + at, count);
  });
}

void backward(const RmsNormBackward& args) {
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

void rms_norm(const RmsNormForward& args) { HWY_DYNAMIC_DISPATCH(forward)(args); }
void rms_norm_backward(const RmsNormBackward& args) { HWY_DYNAMIC_DISPATCH(backward)(args); }

}  // namespace ingot::ops::cpu
#endif
