// Products and transposes of tiles that fit in the cache, on the calling thread.
#if defined(INGOT_OPS_CPU_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_OPS_CPU_TILE_INL_H
#undef INGOT_OPS_CPU_TILE_INL_H
#else
#define INGOT_OPS_CPU_TILE_INL_H
#endif

#include "ops/cpu/pairs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {

/// The sums that fit in registers. Six rows of four vectors need the 32 of AVX-512 or NEON.
inline constexpr int64_t kBlockRows = 6;
inline constexpr int kBlockVectors = HWY_ARCH_ARM_A64 || kLanes == 16 ? 4 : 2;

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
  bool in_pairs = false;  // of bf16, in a and b; needs kMultipliesPairs
  float factor = 1;       // of a b
};

/// The part of c at (row, column) whose sums fit in registers.
template <int Rows, int Vectors, bool InPairs>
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
        Vec& sum = sums[i * Vectors + j];
        sum = InPairs ? add_pair_products(left, right[j], sum) : hn::MulAdd(left, right[j], sum);
      }
    }
    a += a_depth_stride;
    b += b_stride;
  } while (--remaining > 0);
  if (tile.factor != 1) {
#pragma GCC unroll 24
    for (int i = 0; i < Rows * Vectors; ++i) sums[i] *= splat(tile.factor);
  }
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

template <int Vectors, bool InPairs = false>
HWY_INLINE void multiply_columns(const TileProduct& tile, int64_t column) {
  if constexpr (kMultipliesPairs && !InPairs) {
    if (tile.in_pairs) return multiply_columns<Vectors, true>(tile, column);
  }
  int64_t row = 0;
  // Two rows have too few sums to hide the latency, so eight are two fours.
  for (; row + kBlockRows <= tile.rows && row + 8 != tile.rows; row += kBlockRows)
    multiply_block<kBlockRows, Vectors, InPairs>(tile, row, column);
  for (; row + 4 <= tile.rows; row += 4) multiply_block<4, Vectors, InPairs>(tile, row, column);
  for (; row + 2 <= tile.rows; row += 2) multiply_block<2, Vectors, InPairs>(tile, row, column);
  if (row < tile.rows) multiply_block<1, Vectors, InPairs>(tile, row, column);
}

/// `depth` is at least 1.
inline void multiply(const TileProduct& tile) {
  int64_t column = 0;
  for (; column + kBlockVectors * kLanes <= tile.columns; column += kBlockVectors * kLanes) {
    multiply_columns<kBlockVectors>(tile, column);
  }
  for (; column + 2 * kLanes <= tile.columns; column += 2 * kLanes)
    multiply_columns<2>(tile, column);
  if (column < tile.columns) multiply_columns<1>(tile, column);
}

/// Four floats from each of the rows 0, 4, 8 … that a vector has room for.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_fours(Tag tag, const float* from, int64_t stride) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, from);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_fours(half, from + hn::MaxLanes(half) * stride, stride),
                       load_fours(half, from, stride));
  }
}

/// From kLanes rows of 4 to 4 rows of kLanes.
HWY_INLINE void transpose_strip(const float* from, int64_t stride, float* to, int64_t to_stride) {
  const Vec r0 = load_fours(kFloats, from, stride);
  const Vec r1 = load_fours(kFloats, from + stride, stride);
  const Vec r2 = load_fours(kFloats, from + 2 * stride, stride);
  const Vec r3 = load_fours(kFloats, from + 3 * stride, stride);
  const Vec low02 = hn::InterleaveLower(kFloats, r0, r2);
  const Vec low13 = hn::InterleaveLower(kFloats, r1, r3);
  const Vec high02 = hn::InterleaveUpper(kFloats, r0, r2);
  const Vec high13 = hn::InterleaveUpper(kFloats, r1, r3);
  store(hn::InterleaveLower(kFloats, low02, low13), to);
  store(hn::InterleaveUpper(kFloats, low02, low13), to + to_stride);
  store(hn::InterleaveLower(kFloats, high02, high13), to + 2 * to_stride);
  store(hn::InterleaveUpper(kFloats, high02, high13), to + 3 * to_stride);
}

/// `from` is [rows, columns] and `to` is [columns, rows]. Sizes are multiples of kLanes.
inline void transpose(const float* from, int64_t stride, float* to, int64_t to_stride, int64_t rows,
                      int64_t columns) {
  for (int64_t row = 0; row < rows; row += kLanes) {
    for (int64_t column = 0; column < columns; column += 4) {
      transpose_strip(from + row * stride + column, stride, to + column * to_stride + row,
                      to_stride);
    }
  }
}

}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
