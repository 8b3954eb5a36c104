// Two bf16 in the place of one fp32. A product's factors may hold such pairs of neighbours along
// its depth, and then move through the same code as fp32 factors of half that depth.
#if defined(INGOT_OPS_CPU_PAIRS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_OPS_CPU_PAIRS_INL_H
#undef INGOT_OPS_CPU_PAIRS_INL_H
#else
#define INGOT_OPS_CPU_PAIRS_INL_H
#endif

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {

/// AMD's processors multiply a pair in the time of one fp32. Intel's are no faster that way.
inline constexpr bool kMultipliesPairs = HWY_TARGET == HWY_AVX3_ZEN4;

inline constexpr hn::Repartition<Bf16, Floats> kPairs;

/// sum + a.first * b.first + a.second * b.second
HWY_INLINE Vec add_pair_products(Vec a, Vec b, Vec sum) {
  Vec rest = splat(0);
  sum = hn::ReorderWidenMulAccumulate(kFloats, hn::BitCast(kPairs, a), hn::BitCast(kPairs, b), sum,
                                      rest);
  return hn::RearrangeToOddPlusEven(sum, rest);
}

/// Pairs two vectors that were loaded from bf16, and so need no rounding.
template <class Tag>
HWY_INLINE hn::Vec<Tag> paired(Tag tag, hn::Vec<Tag> first, hn::Vec<Tag> second) {
  const hn::RebindToUnsigned<Tag> words;
  return hn::Or(hn::BitCast(tag, hn::ShiftRight<16>(hn::BitCast(words, first))), second);
}

template <class Tag>
HWY_INLINE hn::Vec<Tag> load_paired(Tag tag, const Bf16* first, const Bf16* second) {
  const hn::Rebind<Bf16, Tag> halves;
  return paired(tag, hn::PromoteTo(tag, hn::LoadU(halves, first)),
                hn::PromoteTo(tag, hn::LoadU(halves, second)));
}

/// Rounds two vectors' worth of values, and pairs each even one with the next.
HWY_INLINE Vec round_neighbours(Vec low, Vec high) {
  return hn::BitCast(kFloats, hn::OrderedDemote2To(kPairs, low, high));
}

/// Rounds two vectors, and pairs their lanes.
HWY_INLINE Vec round_lanes(Vec first, Vec second) {
  const hn::RebindToUnsigned<decltype(kPairs)> halves;
  const auto places = hn::Iota(halves, 0);
  const auto sources =
      hn::ShiftRight<1>(places) + hn::And(places, hn::Set(halves, 1)) * hn::Set(halves, kLanes);
  return hn::BitCast(kFloats,
                     hn::TableLookupLanes(hn::BitCast(halves, round_neighbours(first, second)),
                                          hn::IndicesFromVec(halves, sources)));
}

}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
