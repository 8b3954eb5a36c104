// The hash that stands in for a generator, on vectors.
#if defined(INGOT_OPS_CPU_RANDOM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_OPS_CPU_RANDOM_INL_H
#undef INGOT_OPS_CPU_RANDOM_INL_H
#else
#define INGOT_OPS_CPU_RANDOM_INL_H
#endif

#include "ops/cpu/noise.h"
#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {

inline constexpr hn::RebindToUnsigned<Floats> kWords;
using Words = hn::Vec<decltype(kWords)>;

HWY_INLINE Words word(int64_t value) { return hn::Set(kWords, static_cast<uint32_t>(value)); }

HWY_INLINE Words scramble(Words x) {
  for (const uint32_t factor : kScrambleFactors) {
    x = (x ^ hn::ShiftRight<kScrambleShift>(x)) * word(factor);
  }
  return x ^ hn::ShiftRight<kScrambleShift>(x);
}

/// What dropout multiplies by, 0 or 1 / (1 - rate), where the hashes so far are `labels`.
HWY_INLINE Vec dropout_factor(const Dropping& dropping, Words labels) {
  const auto dropped = scramble(labels) < word(dropping.threshold);
  return hn::IfThenZeroElse(hn::RebindMask(kFloats, dropped), splat(dropping.gain));
}

}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
