#include "ops/cpu/cross_entropy.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/cross_entropy.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {
namespace {

/// Negative if it is in another part of the vocabulary.
int64_t target_column(const CrossEntropy& args, int64_t row) {
  const int64_t column = args.targets[row] - args.first_id;
  return column < args.logits.columns ? column : -1;
}

LogitSummary begin_row(const CrossEntropy& args, int64_t row) {
  const int64_t size = args.logits.columns;
  const int64_t target = target_column(args, row);
  float* logits = args.logits.row<float>(row);
  const float cap = args.soft_cap;
  if (cap > 0) cap_in_place(logits, size, cap);
  const float top = largest(logits, size);
  const float picked = target < 0 ? 0 : logits[target];
  return {top, exponentiate(logits, size, top, cap), picked};
}

void finish_row(const CrossEntropy& args, int64_t row, float own_top, const LogitSummary& whole) {
  args.losses[row] = std::log(whole.sum) + (whole.top - whole.target);
  args.log_sums[row] = std::log(whole.sum) + whole.top;
  if (args.logits_grad.data == nullptr) return;

  const int64_t target = target_column(args, row);
  const float* weights = args.logits.row<float>(row);
  const float cap = args.soft_cap;
  const float slope = cap > 0 ? hn::GetLane(soft_cap_slope(splat(whole.target), cap)) : 1;
  const float factor = args.scale * (1 + 2 * args.z_loss * args.log_sums[row]) / whole.sum *
                       hn::GetLane(power_of_two(splat((own_top - whole.top) * kLog2E)));
  const float target_grad = target < 0 ? 0 : weights[target] * factor - args.scale * slope;
  with_element(args.logits_grad.type, [&]<class T>(T /*element*/) HWY_ATTR {
    T* grad = args.logits_grad.row<T>(row);
    for_vectors(args.logits.columns, [&](int64_t at, auto count) HWY_ATTR {
      store(load(weights + at, count) * splat(factor), grad + at, count);
    });
    if (target >= 0) store(splat(target_grad), grad + target, 1);
  });
}

void score(const CrossEntropy& args) {
  for_rows(args.logits, [&](int64_t row, auto /*element*/) HWY_ATTR {
    const LogitSummary summary = begin_row(args, row);
    finish_row(args, row, summary.top, summary);
  });
}

void begin_rows(const CrossEntropy& args, LogitSummary* own) {
  for_rows(args.logits,
           [&](int64_t row, auto /*element*/) HWY_ATTR { own[row] = begin_row(args, row); });
}

void finish_rows(const CrossEntropy& args, const LogitSummary* own, const LogitSummary* whole) {
  for_rows(args.logits, [&](int64_t row, auto /*element*/)
                            HWY_ATTR { finish_row(args, row, own[row].top, whole[row]); });
}

}  // namespace
}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::ops::cpu {

HWY_EXPORT(score);
HWY_EXPORT(begin_rows);
HWY_EXPORT(finish_rows);

void cross_entropy(const CrossEntropy& args) { HWY_DYNAMIC_DISPATCH(score)(args); }

void begin_cross_entropy(const CrossEntropy& args, LogitSummary* own) {
  HWY_DYNAMIC_DISPATCH(begin_rows)(args, own);
}

void finish_cross_entropy(const CrossEntropy& args, const LogitSummary* own,
                          const LogitSummary* whole) {
  HWY_DYNAMIC_DISPATCH(finish_rows)(args, own, whole);
}

}  // namespace ingot::ops::cpu
#endif
