#include "ops/cpu/scatter.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/scatter.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {
namespace {

void add_rows(const Matrix& rows, const int64_t* ids, const Matrix& table) {
  // Each row of the table has one owner, so there is no race and one order of addition.
  const int64_t owners = thread_count();
  parallel_tasks(owners, [&](int64_t owner, int /*thread*/) HWY_ATTR {
    for (int64_t row = 0; row < rows.rows; ++row) {
      if (ids[row] % owners != owner) continue;
      const float* from = rows.row<float>(row);
      float* to = table.row<float>(ids[row]);
      for_vectors(rows.columns, [&](int64_t at, auto count) HWY_ATTR {
        store(load(to + at, count) + load(from + at, count), to + at, count);
      });
    }
  });
}

void sum_rows(const GatherSum& args) {
  for_rows(args.sums, [&]<class T>(int64_t row, T /*element*/) HWY_ATTR {
    const GatherSum own = args;  // which no store can change, so it stays in registers
    for_vectors(own.sums.columns, [&](int64_t at, auto count) HWY_ATTR {
      Vec sum = splat(0);
      for (int64_t term = row * own.terms; term < (row + 1) * own.terms; ++term) {
        sum = hn::MulAdd(load(own.table.row<T>(own.ids[term]) + at, count),
                         splat(own.weights == nullptr ? 1 : own.weights[term]), sum);
      }
      store(sum, own.sums.row<T>(row) + at, count);
    });
  });
}

}  // namespace
}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::ops::cpu {

HWY_EXPORT(add_rows);
HWY_EXPORT(sum_rows);

void gather_sum(const GatherSum& args) { HWY_DYNAMIC_DISPATCH(sum_rows)(args); }

void scatter_add(const Matrix& rows, const int64_t* ids, const Matrix& table) {
  HWY_DYNAMIC_DISPATCH(add_rows)(rows, ids, table);
}

}  // namespace ingot::ops::cpu
#endif
