// Sums across threads and across blocks. None uses atomics, so each has one order.
#pragma once

#include "ops/cuda/grid.cuh"

namespace ingot::ops::cuda {
namespace {

struct Plus {
  template <class T>
  INGOT_DEVICE T operator()(T a, T b) const {
    return a + b;
  }
};

/// Over each run of `team` threads, a power of two up to a warp. The whole warp must call it.
template <class T, class Combine = Plus>
INGOT_DEVICE T over_team(T value, int team, Combine combine = {}) {
  for (int distance = team / 2; distance > 0; distance /= 2)
    value = combine(value, __shfl_xor_sync(0xffff'ffff, value, distance));
  return value;
}

/// Every thread must call it, and gets the result. It is a barrier.
template <class T, class Combine = Plus>
INGOT_DEVICE T over_block(T value, Combine combine = {}) {
  __shared__ T of_warp[kWarp];
  value = over_team(value, kWarp, combine);
  __syncthreads();  // the last call's readers are done
  if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = of_warp[0];
  for (unsigned warp = 1; warp < blockDim.x / kWarp; ++warp) value = combine(value, of_warp[warp]);
  return value;
}

/// Enough blocks to fill a GPU, and few enough that their shares of a sum are small.
inline int64_t blocks_with_shares(int64_t work, int64_t least_each) {
  constexpr int64_t kMost = 1024;
  return blocks_for_rows(std::min(ceil_div(work, least_each), kMost));
}

/// A block's share of a sum over rows, under `for_columns`. A thread keeps its first pack in
/// registers, and in most models has no other.
template <int N>
class ColumnShare {
 public:
  /// `shares` is [blocks, width], or null if the sum is not wanted.
  INGOT_DEVICE ColumnShare(float* shares, int64_t width)
      : share_(shares == nullptr ? nullptr : shares + blockIdx.x * width), width_(width) {
    if (share_ != nullptr) for_columns<N>(width, [&](int at) { store(Pack<N>(), share_ + at); });
  }

  INGOT_DEVICE void add(int at, const Pack<N>& term) {
    if (at == first()) {
      sum_ = sum_ + term;
    } else if (share_ != nullptr) {
      store(load(share_ + at, Lanes<N>()) + term, share_ + at);
    }
  }

  INGOT_DEVICE void finish() const {
    if (share_ != nullptr && first() < width_) store(sum_, share_ + first());
  }

 private:
  static INGOT_DEVICE int first() { return threadIdx.x * N; }

  float* share_;
  int64_t width_;
  Pack<N> sum_;
};

/// Of one block of `add_shares_kernel`: 32 bytes, the least that memory delivers.
constexpr int kShareColumns = 8;

__global__ void __launch_bounds__(kThreads)
    add_shares_kernel(const float* shares, int64_t count, int64_t width, float* total) {
  __shared__ double parts[kThreads];
  for_rows((width + kShareColumns - 1) / kShareColumns, [&](int64_t strip) {
    const int64_t column = strip * kShareColumns + threadIdx.x % kShareColumns;
    double sum = 0;
    for (int64_t share = threadIdx.x / kShareColumns; column < width && share < count;
         share += kThreads / kShareColumns) {
      sum += shares[share * width + column];
    }
    parts[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x < kShareColumns && column < width) {
      for (int part = threadIdx.x + kShareColumns; part < kThreads; part += kShareColumns)
        sum += parts[part];
      total[column] += static_cast<float>(sum);
    }
    __syncthreads();
  });
}

/// Room for each block's ColumnShare of a vector. With a null `total` there is none.
class ColumnSum {
 public:
  ColumnSum(float* total, int64_t blocks, int64_t width)
      : total_(total),
        blocks_(blocks),
        width_(width),
        room_(total == nullptr ? 0 : blocks * width) {}

  float* shares() const { return room_.data(); }

  void add_to_total() const {
    if (shares() == nullptr) return;
    launch(add_shares_kernel, blocks_for_rows(ceil_div(width_, kShareColumns)), kThreads, shares(),
           blocks_, width_, total_);
  }

 private:
  float* total_;
  int64_t blocks_;
  int64_t width_;
  Scratch<float> room_;
};

}  // namespace
}  // namespace ingot::ops::cuda
