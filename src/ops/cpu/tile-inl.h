// Products and transposes of fp32 tiles that fit in the cache, on the calling thread.
#if defined(INGOT_OPS_CPU_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_OPS_CPU_TILE_INL_H
#undef INGOT_OPS_CPU_TILE_INL_H
#else
#define INGOT_OPS_CPU_TILE_INL_H
#endif

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {

/// c = a b, or c += a b. Elements of `a` are broadcast, so it may be read transposed at no cost.
struct TileProduct {
  int64_t rows;
  int64_t columns;  // a multiple of kLanes
  int64_t depth;
  const float* a;  // [rows, depth]
  int64_t a_row_stride;
  int64_t a_depth_stride;
  const float* b;  // [depth, columns]
  int64_t b_stride;
  float* c;  // [rows, columns]
  int64_t c_stride;
  bool accumulate = false;
};

/// The part of c at (row, column) whose sums fit in registers.
template <int Rows, int Vectors>
HWY_NOINLINE void multiply_block(const TileProduct& tile, int64_t row, int64_t column) {
  const int64_t a_row_stride = tile.a_row_stride;
  const int64_t a_depth_stride = tile.a_depth_stride;
  const int64_t b_stride = tile.b_stride;
  const int64_t c_stride = tile.c_stride;
  const float* a = tile.a + row * a_row_stride;
  const float* b = tile.b + column;
  float* c = tile.c + row * c_stride + column;

  Vec sums[Rows * Vectors];
#pragma GCC unroll 24
  for (int i = 0; i < Rows * Vectors; ++i) sums[i] = splat(0);
  int64_t remaining = tile.depth;
  do {
    Vec right[Vectors];
#pragma GCC unroll 4
    for (int j = 0; j < Vectors; ++j) right[j] = load(b + j * kLanes);
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
      const Vec left = splat(a[i * a_row_stride]);
#pragma GCC unroll 4
      for (int j = 0; j < Vectors; ++j) {
        sums[i * Vectors + j] = hn::MulAdd(left, right[j], sums[i * Vectors + j]);
      }
    }
    a += a_depth_stride;
    b += b_stride;
  } while (--remaining > 0);
  if (tile.accumulate) {
#pragma GCC unroll 24
    for (int i = 0; i < Rows * Vectors; ++i) {
      sums[i] += load(c + i / Vectors * c_stride + i % Vectors * kLanes);
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < Rows * Vectors; ++i) {
    store(sums[i], c + i / Vectors * c_stride + i % Vectors * kLanes);
  }
}

template <int Vectors>
HWY_INLINE void multiply_columns(const TileProduct& tile, int64_t column) {
  int64_t row = 0;
  for (; row + 6 <= tile.rows; row += 6) multiply_block<6, Vectors>(tile, row, column);
  for (; row + 4 <= tile.rows; row += 4) multiply_block<4, Vectors>(tile, row, column);
  for (; row + 2 <= tile.rows; row += 2) multiply_block<2, Vectors>(tile, row, column);
  if (row < tile.rows) multiply_block<1, Vectors>(tile, row, column);
}

/// `depth` is at least 1.
inline void multiply(const TileProduct& tile) {
  // Six rows of four vectors need the 32 registers of AVX-512 or NEON.
  constexpr int kWidest = HWY_ARCH_ARM_A64 || kLanes == 16 ? 4 : 2;
  int64_t column = 0;
  for (; column + kWidest * kLanes <= tile.columns; column += kWidest * kLanes) {
    multiply_columns<kWidest>(tile, column);
  }
  for (; column + 2 * kLanes <= tile.columns; column += 2 * kLanes)
    multiply_columns<2>(tile, column);
  if (column < tile.columns) multiply_columns<1>(tile, column);
}

/// `from` is [rows, columns] and `to` is [columns, rows], both dense. Sizes are multiples of 4.
inline void transpose(const float* from, float* to, int64_t rows, int64_t columns) {
  const hn::FixedTag<float, 4> four;
  for (int64_t row = 0; row < rows; row += 4) {
    for (int64_t column = 0; column < columns; column += 4) {
      const float* in = from + row * columns + column;
      const auto r0 = hn::LoadU(four, in);
      const auto r1 = hn::LoadU(four, in + columns);
      const auto r2 = hn::LoadU(four, in + 2 * columns);
      const auto r3 = hn::LoadU(four, in + 3 * columns);
      const auto low02 = hn::InterleaveLower(four, r0, r2);
      const auto low13 = hn::InterleaveLower(four, r1, r3);
      const auto high02 = hn::InterleaveUpper(four, r0, r2);
      const auto high13 = hn::InterleaveUpper(four, r1, r3);
      float* out = to + column * rows + row;
      hn::StoreU(hn::InterleaveLower(four, low02, low13), four, out);
      hn::StoreU(hn::InterleaveUpper(four, low02, low13), four, out + rows);
      hn::StoreU(hn::InterleaveLower(four, high02, high13), four, out + 2 * rows);
      hn::StoreU(hn::InterleaveUpper(four, high02, high13), four, out + 3 * rows);
    }
  }
}

}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
