// Vectors of fp32, for kernels that Highway compiles once per instruction set.
// Like every *-inl.h here, this header is included again for each of them.
#if defined(INGOT_OPS_CPU_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_OPS_CPU_SIMD_INL_H
#undef INGOT_OPS_CPU_SIMD_INL_H
#else
#define INGOT_OPS_CPU_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <limits>
#include <numbers>

#include "ops/cpu/matrix.h"
#include "ops/cpu/threads.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Bf16 = hwy::bfloat16_t;
using Floats = hn::ScalableTag<float>;
using Vec = hn::Vec<Floats>;

inline constexpr Floats kFloats;
inline constexpr hn::Rebind<Bf16, Floats> kBf16s;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);
inline constexpr float kLog2E = std::numbers::log2e_v<float>;

/// As a lane count: all of them.
struct Whole {};

HWY_INLINE Vec splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE float sum_lanes(Vec vector) { return hn::ReduceSum(kFloats, vector); }

// Loads widen to fp32 and fill the lanes past `count` with zeros. Stores round to nearest even.
HWY_INLINE Vec load(const float* from, Whole /*count*/ = {}) { return hn::LoadU(kFloats, from); }
HWY_INLINE Vec load(const float* from, int64_t count) { return hn::LoadN(kFloats, from, count); }
HWY_INLINE Vec load(const Bf16* from, Whole /*count*/) {
  return hn::PromoteTo(kFloats, hn::LoadU(kBf16s, from));
}
HWY_INLINE Vec load(const Bf16* from, int64_t count) {
  return hn::PromoteTo(kFloats, hn::LoadN(kBf16s, from, count));
}
HWY_INLINE void store(Vec value, float* to, Whole /*count*/ = {}) {
  hn::StoreU(value, kFloats, to);
}
HWY_INLINE void store(Vec value, float* to, int64_t count) {
  hn::StoreN(value, kFloats, to, count);
}
HWY_INLINE void store(Vec value, Bf16* to, Whole /*count*/) {
  hn::StoreU(hn::DemoteTo(kBf16s, value), kBf16s, to);
}
HWY_INLINE void store(Vec value, Bf16* to, int64_t count) {
  hn::StoreN(hn::DemoteTo(kBf16s, value), kBf16s, to, count);
}

/// `value` in the first `count` lanes and `filler` in the others.
HWY_INLINE Vec fill_rest(Vec value, Whole /*count*/, Vec /*filler*/) { return value; }
HWY_INLINE Vec fill_rest(Vec value, int64_t count, Vec filler) {
  return hn::IfThenElse(hn::FirstN(kFloats, count), value, filler);
}

/// Calls `body(offset, count)` for each vector of `size` elements, the last perhaps ragged.
template <class Body>
HWY_INLINE void for_vectors(int64_t size, const Body& body) {
  int64_t at = 0;
  for (; at + kLanes <= size; at += kLanes) body(at, Whole{});
  if (at < size) body(at, size - at);
}

HWY_INLINE float largest(const float* values, int64_t size) {
  const Vec lowest = splat(std::numeric_limits<float>::lowest());
  Vec best = lowest;
  for_vectors(size, [&](int64_t at, auto count) HWY_ATTR {
    best = hn::Max(best, fill_rest(load(values + at, count), count, lowest));
  });
  return hn::ReduceMax(kFloats, best);
}

/// Calls `body` with a value of the element type that `type` names.
template <class Body>
HWY_INLINE void with_element(Type type, const Body& body) {
  if (type == Type::kFp32) {
    body(float{});
  } else {
    body(Bf16{});
  }
}

/// Calls `body(row, element)` for each row of `matrix`, on all threads.
template <class Body>
void for_rows(const Matrix& matrix, const Body& body) {
  parallel_ranges(matrix.rows, matrix.columns, [&](int64_t begin, int64_t end) HWY_ATTR {
    with_element(matrix.type, [&](auto element) HWY_ATTR {
      for (int64_t row = begin; row < end; ++row) body(row, element);
    });
  });
}

/// 2^x for x up to 127, with a relative error under 3e-7; NaN stays NaN. Results below 2^-64 become
/// 0. No sum with a 1 in it can tell, and their products would be denormal and a hundredfold
/// slower.
HWY_INLINE Vec power_of_two(Vec x) {
  // Adding this rounds x, and leaves its biased exponent in the lowest bits.
  const Vec shifter = splat(0x1.8p23F + 127);
  const Vec shifted = x + shifter;
  const Vec fraction = x - (shifted - shifter);
  Vec series = hn::MulAdd(fraction, splat(1.32647273e-3F), splat(9.67151277e-3F));
  series = hn::MulAdd(fraction, series, splat(5.55073374e-2F));
  series = hn::MulAdd(fraction, series, splat(0.240222421F));
  series = hn::MulAdd(fraction, series, splat(0.693146978F));
  series = hn::MulAdd(fraction, series, splat(1));
  const auto exponent = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted));
  return hn::IfThenZeroElse(x < splat(-64), series * hn::BitCast(kFloats, exponent));
}

HWY_INLINE Vec sigmoid(Vec x) {
  const Vec small = power_of_two(hn::Abs(x) * splat(-kLog2E));
  return hn::IfThenElse(x < splat(0), small, splat(1)) / (splat(1) + small);
}

/// cap * tanh(x / cap). A series serves near 0, where the other form cancels.
HWY_INLINE Vec soft_capped(Vec x, float cap) {
  const Vec z = x * splat(1 / cap);
  const Vec square = z * z;
  Vec series = splat(62.0F / 2835);
  for (const float term : {-17.0F / 315, 2.0F / 15, -1.0F / 3, 1.0F}) {
    series = hn::MulAdd(square, series, splat(term));
  }
  const Vec small = power_of_two(hn::Abs(z) * splat(-2 * kLog2E));
  const Vec far = hn::CopySign((splat(1) - small) / (splat(1) + small) * splat(cap), x);
  return hn::IfThenElse(square < splat(0.09F), x * series, far);
}

/// The slope of that function, from its value.
HWY_INLINE Vec soft_cap_slope(Vec capped, float cap) {
  const Vec tanh = capped * splat(1 / cap);
  return hn::Max(hn::NegMulAdd(tanh, tanh, splat(1)), splat(0));
}

inline void cap_in_place(float* values, int64_t size, float cap) {
  for_vectors(size, [&](int64_t at, auto count) HWY_ATTR {
    store(soft_capped(load(values + at, count), cap), values + at, count);
  });
}

/// Replaces each value by exp(value - top), times the slope of the cap that it has passed, if any.
/// Returns the sum without those slopes.
inline float exponentiate(float* values, int64_t size, float top, float cap) {
  Vec sum = splat(0);
  for_vectors(size, [&](int64_t at, auto count) HWY_ATTR {
    const Vec value = load(values + at, count);
    const Vec weight = power_of_two((value - splat(top)) * splat(kLog2E));
    store(cap > 0 ? weight * soft_cap_slope(value, cap) : weight, values + at, count);
    sum += fill_rest(weight, count, splat(0));
  });
  return sum_lanes(sum);
}

}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
