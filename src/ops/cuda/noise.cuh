#pragma once

#include "ops/cpu/noise.h"
#include "ops/cuda/grid.cuh"

namespace ingot::ops::cuda {
namespace {

constexpr uint32_t kFirstFactor = cpu::kScrambleFactors[0];
constexpr uint32_t kSecondFactor = cpu::kScrambleFactors[1];

/// Of the low 32 bits.
INGOT_DEVICE uint32_t scramble(uint64_t label) {
  auto x = static_cast<uint32_t>(label);
  x = (x ^ (x >> cpu::kScrambleShift)) * kFirstFactor;
  x = (x ^ (x >> cpu::kScrambleShift)) * kSecondFactor;
  return x ^ (x >> cpu::kScrambleShift);
}

template <int N>
INGOT_DEVICE Pack<N> cut_to_bf16(const Pack<N>& values, uint64_t label) {
  return Pack<N>::of([&](int lane) {
    const float value = values[lane];
    const uint32_t noisy = __float_as_uint(value) + (scramble(label + lane) >> 16);
    return isnan(value) ? value : __uint_as_float(noisy & 0xffff'0000);
  });
}

template <int N>
__global__ void __launch_bounds__(kThreads)
    round_kernel(const float* from, Bf16* to, int64_t size, uint32_t key) {
  for_elements<N>(size, [&](int64_t at, auto lanes) {
    store(cut_to_bf16(load(from + at, lanes), key + at), to + at);
  });
}

__global__ void __launch_bounds__(kThreads) normal_kernel(float* to, int64_t size, uint64_t key) {
  const auto uniform = [](uint64_t label) {
    return static_cast<float>((scramble(label) >> 8) + 1) * 0x1p-24F;
  };
  for_indices(size, [&](int64_t at) {
    to[at] = sqrtf(fabsf(2 * logf(uniform(key + at)))) * cospif(uniform((key >> 32) + at));
  });
}

template <class T, int N>
__global__ void __launch_bounds__(kThreads)
    drop_kernel(const Matrix from, const Matrix to, int64_t length, int64_t first_token,
                const cpu::Dropping dropping) {
  for_cells<N>(from.rows, from.columns, [&](int64_t row, int at) {
    const int64_t place = first_token + row;
    const uint32_t token = scramble(scramble(dropping.seeds[place / length]) ^ (place % length));
    const auto factors = Pack<N>::of([&](int lane) {
      const uint32_t bits = scramble(token ^ (dropping.first_column + at + lane));
      return bits < dropping.threshold ? 0 : dropping.gain;
    });
    store(load(row_of<T>(from, row) + at, Lanes<N>()) * factors, row_of<T>(to, row) + at);
  });
}

void drop(const Matrix& from, const Matrix& to, int64_t length, int64_t first_token,
          const cpu::Dropping& dropping) {
  const auto run = [&]<class T, int N>(T /*element*/, Lanes<N> /*lanes*/) {
    launch(drop_kernel<T, N>, blocks_for_cells(from.rows * from.columns / N), kThreads, from, to,
           length, first_token, dropping);
  };
  with_packs(from.type, run, from, to);
}

void round_stochastically(const float* from, void* to, int64_t size, uint32_t key) {
  const auto run = [&]<int N>(Lanes<N> /*lanes*/) {
    launch(round_kernel<N>, blocks_for_cells(ceil_div(size, N)), kThreads, from,
           static_cast<Bf16*>(to), size, key);
  };
  with_lanes<Bf16>(run, from, to);
}

void fill_normal(float* to, int64_t size, uint64_t key) {
  launch(normal_kernel, blocks_for_cells(size), kThreads, to, size, key);
}

}  // namespace
}  // namespace ingot::ops::cuda
