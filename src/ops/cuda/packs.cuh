// A pack is the neighbouring values that one thread takes at a time: 16 bytes of the narrowest
// operand where every operand is aligned to that, and otherwise one value.
#pragma once

#include <cstdint>

#include "ops/cpu/matrix.h"

#define INGOT_DEVICE __device__ __forceinline__

namespace ingot::ops::cuda {
namespace {

using cpu::Matrix;
using cpu::Type;

constexpr int kPackBytes = 16;

struct Bf16 {
  uint16_t bits;
};

template <int N>
struct Lanes {};

template <int N, class Visit>
INGOT_DEVICE void for_lanes(Visit visit) {
#pragma unroll
  for (int lane = 0; lane < N; ++lane) visit(lane);
}

/// In registers, and always in fp32.
template <int N>
struct Pack {
  float lanes[N];

  INGOT_DEVICE Pack(float value = 0) {
    for_lanes<N>([&](int lane) { lanes[lane] = value; });
  }
  template <class Value>
  static INGOT_DEVICE Pack of(Value value) {
    Pack pack;
    for_lanes<N>([&](int lane) { pack.lanes[lane] = value(lane); });
    return pack;
  }

  INGOT_DEVICE float operator[](int lane) const { return lanes[lane]; }
  INGOT_DEVICE float sum() const {
    float total = 0;
    for_lanes<N>([&](int lane) { total += lanes[lane]; });
    return total;
  }
  template <class Function>
  INGOT_DEVICE Pack map(Function function) const {
    return of([&](int lane) { return function(lanes[lane]); });
  }

  friend INGOT_DEVICE Pack operator+(const Pack& a, const Pack& b) {
    return of([&](int lane) { return a[lane] + b[lane]; });
  }
  friend INGOT_DEVICE Pack operator-(const Pack& a, const Pack& b) {
    return of([&](int lane) { return a[lane] - b[lane]; });
  }
  friend INGOT_DEVICE Pack operator*(const Pack& a, const Pack& b) {
    return of([&](int lane) { return a[lane] * b[lane]; });
  }
};

/// As a pack lies in memory. Its alignment makes the compiler move it in whole instructions.
template <class T, int N>
struct alignas(sizeof(T) * N < kPackBytes ? sizeof(T) * N : kPackBytes) Stored {
  T values[N];
};

template <int N>
INGOT_DEVICE Pack<N> load(const float* from, Lanes<N> /*lanes*/) {
  const auto stored = *reinterpret_cast<const Stored<float, N>*>(from);
  return Pack<N>::of([&](int lane) { return stored.values[lane]; });
}

template <int N>
INGOT_DEVICE Pack<N> load(const Bf16* from, Lanes<N> /*lanes*/) {
  if constexpr (N == 1) {
    return __uint_as_float(uint32_t{from->bits} << 16);
  } else {
    const auto pairs = *reinterpret_cast<const Stored<uint32_t, N / 2>*>(from);
    return Pack<N>::of([&](int lane) {
      const uint32_t pair = pairs.values[lane / 2];
      return __uint_as_float(lane % 2 == 0 ? pair << 16 : pair & 0xffff'0000);
    });
  }
}

template <int N>
INGOT_DEVICE void store(const Pack<N>& pack, float* to) {
  Stored<float, N> stored;
  for_lanes<N>([&](int lane) { stored.values[lane] = pack[lane]; });
  *reinterpret_cast<Stored<float, N>*>(to) = stored;
}

template <int N>
INGOT_DEVICE void store(const Pack<N>& pack, Bf16* to) {
  if constexpr (N == 1) {
    to->bits = static_cast<uint16_t>(round_pair(pack[0], 0));
  } else {
    Stored<uint32_t, N / 2> pairs;
    for_lanes<N / 2>(
        [&](int pair) { pairs.values[pair] = round_pair(pack[2 * pair], pack[2 * pair + 1]); });
    *reinterpret_cast<Stored<uint32_t, N / 2>*>(to) = pairs;
  }
}

/// Null for an absent matrix. This is where an index can pass 2^31, so a column may be an `int`.
template <class T>
INGOT_DEVICE T* row_of(const Matrix& matrix, int64_t row) {
  return matrix.data == nullptr ? nullptr : static_cast<T*>(matrix.data) + row * matrix.stride;
}

// Whether packs of `lanes` suit a count, an array, or the rows of a matrix.
inline bool suits(int lanes, int64_t count) { return count % lanes == 0; }
inline bool suits(int /*lanes*/, const void* array) {
  return reinterpret_cast<uintptr_t>(array) % kPackBytes == 0;
}
inline bool suits(int lanes, const Matrix& matrix) {
  return suits(lanes, matrix.data) && suits(lanes, matrix.columns) && suits(lanes, matrix.stride);
}

/// Calls `body(Lanes<N>())` with the widest packs of T that suit all operands.
template <class T, class Body, class... Operands>
void with_lanes(const Body& body, const Operands&... operands) {
  constexpr int kWide = kPackBytes / sizeof(T);
  if ((suits(kWide, operands) && ...)) {
    body(Lanes<kWide>());
  } else {
    body(Lanes<1>());
  }
}

/// The same as `body(T(), Lanes<N>())`, for the T of `type`.
template <class Body, class... Operands>
void with_packs(Type type, const Body& body, const Operands&... operands) {
  if (type == Type::kFp32) {
    with_lanes<float>([&](auto lanes) { body(float(), lanes); }, operands...);
  } else {
    with_lanes<Bf16>([&](auto lanes) { body(Bf16(), lanes); }, operands...);
  }
}

}  // namespace
}  // namespace ingot::ops::cuda
