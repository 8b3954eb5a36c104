// A block takes a row, which is too long for the caches. So it reads it only twice, for the softmax
// and for the gradient, and writes nothing between. Packs need aligned rows, but not a whole number
// in each.
#pragma once

#include <cfloat>
#include <cmath>

#include "ops/cpu/cross_entropy.h"
#include "ops/cuda/sums.cuh"

namespace ingot::ops::cuda {
namespace {

/// Calls `visit(column, lanes)` for this thread's packs of a row, and then for what is left over.
template <int N, class Visit>
INGOT_DEVICE void for_logits(int64_t size, Visit visit) {
  const int packed = static_cast<int>(size / N * N);
  for_columns<N>(packed, [&](int at) { visit(at, Lanes<N>()); });
  for_columns<1>(size % N, [&](int rest) { visit(packed + rest, Lanes<1>()); });
}

template <int N>
INGOT_DEVICE Pack<N> load_capped(const float* logits, Lanes<N> lanes, float cap) {
  const Pack<N> plain = load(logits, lanes);
  return cap > 0 ? plain.map([&](float logit) { return cap * tanhf(logit / cap); }) : plain;
}

/// Negative if it is not among the logits.
INGOT_DEVICE int target_column(const cpu::CrossEntropy& args, int64_t row) {
  const int64_t column = args.targets[row] - args.first_id;
  return column >= 0 && column < args.logits.columns ? static_cast<int>(column) : -1;
}

/// Ends in a barrier, after which the logits may be overwritten.
template <int N>
INGOT_DEVICE cpu::LogitSummary summarize(const cpu::CrossEntropy& args, int64_t row, float absent) {
  const float* logits = row_of<float>(args.logits, row);
  const int target = target_column(args, row);
  const float picked =
      target < 0 ? absent : load_capped(logits + target, Lanes<1>(), args.soft_cap)[0];
  float top = -FLT_MAX;
  float sum = 0;
  for_logits<N>(args.logits.columns, [&]<int M>(int at, Lanes<M> lanes) {
    const Pack<M> values = load_capped(logits + at, lanes, args.soft_cap);
    const float old_top = top;
    for_lanes<M>([&](int lane) { top = fmaxf(top, values[lane]); });
    sum = sum * expf(old_top - top) + values.map([&](float x) { return expf(x - top); }).sum();
  });
  const float highest = over_block(top, [](float a, float b) { return fmaxf(a, b); });
  return {highest, over_block(sum * expf(top - highest)), picked};
}

template <class T, int N>
INGOT_DEVICE void finish_row(const cpu::CrossEntropy& args, int64_t row,
                             const cpu::LogitSummary whole) {
  const float log_sum = logf(whole.sum) + whole.top;
  if (threadIdx.x == 0) {
    args.losses[row] = logf(whole.sum) + (whole.top - whole.target);
    args.log_sums[row] = log_sum;
  }
  T* grads = row_of<T>(args.logits_grad, row);
  if (grads == nullptr) return;
  const float* logits = row_of<float>(args.logits, row);
  const int target = target_column(args, row);
  const float factor = args.scale * (1 + 2 * args.z_loss * log_sum) / whole.sum;
  const float inverse_cap = args.soft_cap > 0 ? 1 / args.soft_cap : 0;
  for_logits<N>(args.logits.columns, [&]<int M>(int at, Lanes<M> lanes) {
    const Pack<M> values = load_capped(logits + at, lanes, args.soft_cap);
    const auto grad = Pack<M>::of([&](int lane) {
      return expf(values[lane] - whole.top) * factor - (at + lane == target ? args.scale : 0);
    });
    const Pack<M> bent = values * inverse_cap;
    store(inverse_cap > 0 ? grad * (1 - bent * bent) : grad, grads + at);
  });
}

template <class T, int N>
__global__ void __launch_bounds__(kRowThreads) cross_entropy_kernel(const cpu::CrossEntropy args) {
  for_rows(args.logits.rows,
           [&](int64_t row) { finish_row<T, N>(args, row, summarize<N>(args, row, NAN)); });
}

template <int N>
__global__ void __launch_bounds__(kRowThreads)
    begin_cross_entropy_kernel(const cpu::CrossEntropy args, cpu::LogitSummary* own) {
  for_rows(args.logits.rows, [&](int64_t row) {
    const cpu::LogitSummary summary = summarize<N>(args, row, 0);
    if (threadIdx.x == 0) own[row] = summary;
  });
}

template <class T, int N>
__global__ void __launch_bounds__(kRowThreads)
    finish_cross_entropy_kernel(const cpu::CrossEntropy args, const cpu::LogitSummary* whole) {
  for_rows(args.logits.rows, [&](int64_t row) { finish_row<T, N>(args, row, whole[row]); });
}

/// Launches `pick(T(), Lanes<N>())`.
template <class Pick, class... Others>
void launch_on_logits(const cpu::CrossEntropy& args, const Pick& pick, Others... others) {
  const auto run = [&]<class T, int N>(T element, Lanes<N> lanes) {
    launch(pick(element, lanes), blocks_for_rows(args.logits.rows),
           threads_for_row(args.logits.columns / N), args, others...);
  };
  with_packs(args.logits_grad.type, run, args.logits.data, args.logits.stride,
             args.logits_grad.data, args.logits_grad.stride);
}

void cross_entropy(const cpu::CrossEntropy& args) {
  launch_on_logits(args, []<class T, int N>(T, Lanes<N>) { return &cross_entropy_kernel<T, N>; });
}

void begin_cross_entropy(const cpu::CrossEntropy& args, cpu::LogitSummary* own) {
  launch_on_logits(
      args, []<class T, int N>(T, Lanes<N>) { return &begin_cross_entropy_kernel<N>; }, own);
}

void finish_cross_entropy(const cpu::CrossEntropy& args, const cpu::LogitSummary* /*own*/,
                          const cpu::LogitSummary* whole) {
  launch_on_logits(
      args, []<class T, int N>(T, Lanes<N>) { return &finish_cross_entropy_kernel<T, N>; }, whole);
}

}  // namespace
}  // namespace ingot::ops::cuda
