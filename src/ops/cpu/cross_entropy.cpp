#include "ops/cpu/cross_entropy.h"

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/cross_entropy.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {
namespace {

float largest(const float* values, int64_t size) {
  const Vec lowest = splat(std::numeric_limits<float>::lowest());
  Vec best = lowest;
  for_vectors(size, [&](int64_t at, auto count) HWY_ATTR {
    best = hn::Max(best, fill_rest(load(values + at, count), count, lowest));
  });
  return hn::ReduceMax(kFloats, best);
}

/// Replaces each value by exp(value - top), times the slope of the cap that it has passed, if any.
/// Returns the sum without those slopes.
float exponentiate(float* values, int64_t size, float top, float cap) {
  Vec sum = splat(0);
  for_vectors(size, [&](int64_t at, auto count) HWY_ATTR {
    const Vec value = load(values + at, count);
    const Vec weight = power_of_two((value - splat(top)) * splat(kLog2E));
    store(cap > 0 ? weight * soft_cap_slope(value, cap) : weight, values + at, count);
    sum += fill_rest(weight, count, splat(0));
  });
  return sum_lanes(sum);
}

void score_row(const CrossEntropy& args, int64_t row) {
  const int64_t size = args.logits.columns;
  const int64_t target = args.targets[row];
  float* logits = args.logits.row<float>(row);
  const float cap = args.soft_cap;
  float target_slope = 1;
  if (cap > 0) {
    for_vectors(size, [&](int64_t at, auto count) HWY_ATTR {
      store(soft_capped(load(logits + at, count), cap), logits + at, count);
    });
    target_slope = hn::GetLane(soft_cap_slope(splat(logits[target]), cap));
  }
  const float top = largest(logits, size);
  const float shortfall = top - logits[target];
  const float sum = exponentiate(logits, size, top, cap);
  args.losses[row] = std::log(sum) + shortfall;
  args.log_sums[row] = std::log(sum) + top;
  if (args.logits_grad.data == nullptr) return;

  const float factor = args.scale * (1 + 2 * args.z_loss * args.log_sums[row]) / sum;
  const float target_grad = logits[target] * factor - args.scale * target_slope;
  with_element(args.logits_grad.type, [&]<class T>(T /*element*/) HWY_ATTR {
    T* grad = args.logits_grad.row<T>(row);
    for_vectors(size, [&](int64_t at, auto count) HWY_ATTR {
      store(load(logits + at, count) * splat(factor), grad + at, count);
    });
    store(splat(target_grad), grad + target, 1);
  });
}

void score(const CrossEntropy& args) {
  parallel_ranges(args.logits.rows, args.logits.columns, [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t row = begin; row < end; ++row) score_row(args, row);
  });
}

}  // namespace
}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::ops::cpu {

HWY_EXPORT(score);

void cross_entropy(const CrossEntropy& args) { HWY_DYNAMIC_DISPATCH(score)(args); }

}  // namespace ingot::ops::cpu
#endif
