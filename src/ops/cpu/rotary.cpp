#include "ops/cpu/rotary.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/rotary.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {
namespace {

void turn(const Rotation& args) {
  const Angles& angles = args.angles;
  const int64_t half = angles.cos.columns;
  const int64_t head_size = angles.head_size();
  const int64_t width = args.from.columns;
  for_rows(args.from, [&]<class T>(int64_t row, T /*element*/) HWY_ATTR {
    const T* from = args.from.row<T>(row);
    T* to = args.to.row<T>(row);
    if (to != from && head_size > 2 * half) std::copy_n(from, width, to);
    for_vectors(half, [&](int64_t at, auto count) HWY_ATTR {
      const Vec cos = load(angles.cos.row<float>(row) + at, count);
      const Vec sin = load(angles.sin.row<float>(row) + at, count) * splat(args.inverse ? -1 : 1);
      for (int64_t first = angles.before + at; first < width; first += head_size) {
        const Vec a = load(from + first, count);
        const Vec b = load(from + first + half, count);
        store(hn::NegMulAdd(b, sin, a * cos), to + first, count);
        store(hn::MulAdd(a, sin, b * cos), to + first + half, count);
      }
    });
  });
}

}  // namespace
}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::ops::cpu {

HWY_EXPORT(turn);

void rotate(const Rotation& args) { HWY_DYNAMIC_DISPATCH(turn)(args); }

}  // namespace ingot::ops::cpu
#endif
