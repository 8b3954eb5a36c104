// The passes of ops/flat_update.h, which has their formulas.
#pragma once

#include "ops/cpu/update.h"
#include "ops/cuda/sums.cuh"

namespace ingot::ops::cuda {
namespace {

INGOT_DEVICE float flushed(float moment) { return fabsf(moment) < cpu::kTiny ? 0 : moment; }

/// NaN stays NaN.
INGOT_DEVICE float at_least(float x, float floor) { return x < floor ? floor : x; }

template <int N>
INGOT_DEVICE void move_weights(const cpu::Descent& args, const Pack<N>& direction, int64_t at) {
  const Pack<N> old = load(args.weight + at, Lanes<N>());
  const auto loss = Pack<N>::of([&](int lane) {
    const bool spared = args.cautious && direction[lane] * old[lane] < 0;
    return args.step * direction[lane] + (spared ? 0 : args.decay) * old[lane];
  });
  Pack<N> weight = old - loss;
  if (args.z != nullptr) {
    // The same as finding x, moving it towards the new z, and mixing the two again.
    const Pack<N> z = load(args.z + at, Lanes<N>());
    weight = (z - old) * args.share + old - loss * (1 - args.beta * (1 - args.share));
    store(z - loss, args.z + at);
  }
  store(weight, args.weight + at);
  if (args.bf16_weight != nullptr) store(weight, static_cast<Bf16*>(args.bf16_weight) + at);
}

template <int N>
struct AdamTerms {
  Pack<N> grad;
  Pack<N> m;
  Pack<N> v;
  Pack<N> direction;
};

/// Adam, with its factors rounded on the host.
struct Moments {
  cpu::Adam args;
  float beta1 = static_cast<float>(args.beta1);
  float beta2 = static_cast<float>(args.beta2);
  float share1 = static_cast<float>(1 - args.beta1);
  float share2 = static_cast<float>(1 - args.beta2);

  template <int N>
  INGOT_DEVICE AdamTerms<N> terms(int64_t at, Lanes<N> lanes) const {
    const Pack<N> grad = load(args.grad + at, lanes) * args.grad_scale;
    Pack<N> m = grad;
    if (args.m != nullptr)
      m = (load(args.m + at, lanes) * beta1 + grad * share1).map([](float x) {
        return flushed(x);
      });
    const Pack<N> v = (load(args.v + at, lanes) * beta2 + grad * share2 * grad).map([&](float x) {
      return at_least(flushed(x), args.v_floor);
    });
    return {grad, m, v, Pack<N>::of([&](int lane) {
              const float ahead = args.m_share * m[lane] + args.grad_share * grad[lane];
              const float root = sqrtf(v[lane] + args.v_offset) * args.root_scale + args.eps;
              return args.atan ? atan2f(ahead, root) : ahead / at_least(root, cpu::kTiny);
            })};
  }
};

template <int N>
__global__ void __launch_bounds__(kThreads)
    descend_kernel(const float* direction, const cpu::Descent descent) {
  for_elements<N>(descent.size, [&](int64_t at, auto lanes) {
    move_weights(descent, load(direction + at, lanes), at);
  });
}

template <int N>
__global__ void __launch_bounds__(kThreads)
    adam_kernel(const Moments moments, const cpu::Descent descent) {
  for_elements<N>(descent.size, [&](int64_t at, auto lanes) {
    const auto terms = moments.terms(at, lanes);
    if (moments.args.m != nullptr) store(terms.m, moments.args.m + at);
    store(terms.v, moments.args.v + at);
    move_weights(descent, terms.direction, at);
  });
}

/// Writes the block's share of a sum, in row `index` of `shares` [sums, blocks].
INGOT_DEVICE void put_share(double value, double* shares, int index) {
  value = over_block(value);
  if (threadIdx.x == 0) shares[index * gridDim.x + blockIdx.x] = value;
}

template <int N>
__global__ void __launch_bounds__(kThreads)
    adam_sums_kernel(const Moments moments, int64_t size, bool of_directions, double* shares) {
  double ratios = 0;
  double directions = 0;
  for_elements<N>(size, [&](int64_t at, auto lanes) {
    const auto terms = moments.terms(at, lanes);
    const auto inverse = terms.v.map([](float v) { return 1 / at_least(v, cpu::kTiny); });
    ratios += (terms.grad * terms.grad * inverse).sum();
    if (of_directions) directions += (terms.direction * terms.direction).sum();
  });
  put_share(ratios, shares, 0);
  put_share(directions, shares, 1);
}

template <class T, int N>
__global__ void __launch_bounds__(kThreads)
    sum_squares_kernel(const T* values, int64_t size, double* shares) {
  double sum = 0;
  for_elements<N>(size, [&](int64_t at, auto lanes) {
    const auto x = load(values + at, lanes);
    sum += (x * x).sum();
  });
  put_share(sum, shares, 0);
}

/// A block for each sum.
__global__ void __launch_bounds__(kThreads)
    total_kernel(const double* shares, int64_t count, double* totals) {
  double sum = 0;
  for_columns<1>(count, [&](int at) { sum += shares[blockIdx.x * count + at]; });
  sum = over_block(sum);
  if (threadIdx.x == 0) totals[blockIdx.x] = sum;
}

/// Finds `count` sums over `size` elements, by `find_shares(blocks, shares)`.
template <class FindShares>
void find_totals(int64_t size, int64_t count, double* totals, const FindShares& find_shares) {
  const int64_t blocks = blocks_with_shares(size, /*least_each=*/16 * kThreads);
  if (blocks <= 1) {
    find_shares(1, totals);
    return;
  }
  const Scratch<double> shares(count * blocks);
  find_shares(blocks, shares.data());
  launch(total_kernel, count, kThreads, shares.data(), blocks, totals);
}

void descend(const float* direction, const cpu::Descent& descent) {
  const auto run = [&]<int N>(Lanes<N> /*lanes*/) {
    launch(descend_kernel<N>, blocks_for_cells(ceil_div(descent.size, N)), kThreads, direction,
           descent);
  };
  with_lanes<float>(run, direction, descent.weight, descent.bf16_weight, descent.z);
}

void adam(const cpu::Adam& args, const cpu::Descent& descent) {
  const auto run = [&]<int N>(Lanes<N> /*lanes*/) {
    launch(adam_kernel<N>, blocks_for_cells(ceil_div(descent.size, N)), kThreads, Moments{args},
           descent);
  };
  with_lanes<float>(run, args.grad, args.m, args.v, descent.weight, descent.bf16_weight, descent.z);
}

void adam_sums(const cpu::Adam& args, int64_t size, bool of_directions, double* sums) {
  find_totals(size, 2, sums, [&](int64_t blocks, double* shares) {
    const auto run = [&]<int N>(Lanes<N> /*lanes*/) {
      launch(adam_sums_kernel<N>, blocks, kThreads, Moments{args}, size, of_directions, shares);
    };
    with_lanes<float>(run, args.grad, args.m, args.v);
  });
}

void sum_squares(const void* values, Type type, int64_t size, double* sum) {
  find_totals(size, 1, sum, [&](int64_t blocks, double* shares) {
    const auto run = [&]<class T, int N>(T /*element*/, Lanes<N> /*lanes*/) {
      launch(sum_squares_kernel<T, N>, blocks, kThreads, static_cast<const T*>(values), size,
             shares);
    };
    with_packs(type, run, values);
  });
}

}  // namespace
}  // namespace ingot::ops::cuda
