#include "ops/cpu/adamw.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/adamw.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {
namespace {

/// A moment that gets no gradient decays into denormals, which are slow and never reach zero.
HWY_INLINE Vec flushed(Vec moment) {
  return hn::IfThenZeroElse(hn::Abs(moment) < splat(0x1p-110F), moment);
}

void update_range(const AdamW args, int64_t begin, int64_t end) {
  const Vec beta1 = splat(static_cast<float>(args.beta1));
  const Vec beta2 = splat(static_cast<float>(args.beta2));
  const Vec share1 = splat(static_cast<float>(1 - args.beta1));
  const Vec share2 = splat(static_cast<float>(1 - args.beta2));
  auto* rounded = static_cast<Bf16*>(args.bf16_weight);
  for_vectors(end - begin, [&](int64_t offset, auto count) HWY_ATTR {
    const int64_t at = begin + offset;
    const Vec grad = load(args.grad + at, count) * splat(args.grad_scale);
    const Vec m = flushed(hn::MulAdd(beta1, load(args.m + at, count), share1 * grad));
    const Vec v = flushed(hn::MulAdd(beta2, load(args.v + at, count), share2 * grad * grad));
    const Vec direction = m / hn::MulAdd(hn::Sqrt(v), splat(args.root_correction), splat(args.eps));
    const Vec weight = hn::NegMulAdd(splat(args.step_size), direction,
                                     load(args.weight + at, count) * splat(args.keep));
    store(m, args.m + at, count);
    store(v, args.v + at, count);
    store(weight, args.weight + at, count);
    if (rounded != nullptr) store(weight, rounded + at, count);
  });
}

void update(const AdamW& args) {
  parallel_ranges(args.size, 1,
                  [&](int64_t begin, int64_t end) HWY_ATTR { update_range(args, begin, end); });
}

}  // namespace
}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::ops::cpu {

HWY_EXPORT(update);

void adamw(const AdamW& args) { HWY_DYNAMIC_DISPATCH(update)(args); }

}  // namespace ingot::ops::cpu
#endif
