#include "ops/cpu/gemv.h"

#include <algorithm>
#include <array>

#include "base/units.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/gemv.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {
namespace {

/// One core needs several streams at once to get its share of the bandwidth.
constexpr int kStreams = 4;
constexpr int64_t kColumnGrain = 16;
constexpr int64_t kColumnsAtOnce = 4096;

/// sums[n] = x · column n, for `Count` columns that are `apart`.
template <int Count, class T>
HWY_INLINE void dot_columns(const T* x, const Strided& b, int64_t first, int64_t apart,
                            float* sums) {
  const T* column = b.at<T>(0, first);
  const int64_t stride = apart * b.column_stride;
  Vec dots[Count];
  for (Vec& dot : dots) dot = splat(0);
  for_vectors(b.rows, [&](int64_t at, auto count) HWY_ATTR {
    const Vec left = load(x + at, count);
    for (int index = 0; index < Count; ++index)
      dots[index] = hn::MulAdd(left, load(column + index * stride + at, count), dots[index]);
  });
  for (int index = 0; index < Count; ++index) sums[first + index * apart] = sum_lanes(dots[index]);
}

/// Adds x[k] times row k to `sums`, for `Count` rows that are `apart`.
template <int Count, class T>
HWY_INLINE void add_rows_times(const T* x, const Strided& b, int64_t first, int64_t apart,
                               float* sums) {
  const T* row = b.at<T>(first, 0);
  const int64_t stride = apart * b.row_stride;
  Vec factors[Count];
  for (int index = 0; index < Count; ++index)
    factors[index] = splat(hwy::ConvertScalarTo<float>(x[first + index * apart]));
  for_vectors(b.columns, [&](int64_t at, auto count) HWY_ATTR {
    Vec sum = load(sums + at, count);
    for (int index = 0; index < Count; ++index)
      sum = hn::MulAdd(factors[index], load(row + index * stride + at, count), sum);
    store(sum, sums + at, count);
  });
}

template <class T>
void sum_products(const T* x, const Strided& b, float* sums) {
  if (b.row_stride == 1) {
    const int64_t apart = b.columns / kStreams;
    for (int64_t at = 0; at < apart; ++at) dot_columns<kStreams>(x, b, at, apart, sums);
    for (int64_t at = apart * kStreams; at < b.columns; ++at) dot_columns<1>(x, b, at, 0, sums);
    return;
  }
  std::fill_n(sums, b.columns, 0.0F);
  const int64_t apart = b.rows / kStreams;
  for (int64_t at = 0; at < apart; ++at) add_rows_times<kStreams>(x, b, at, apart, sums);
  for (int64_t at = apart * kStreams; at < b.rows; ++at) add_rows_times<1>(x, b, at, 0, sums);
}

void multiply_columns(const Strided& out, const Strided& a, const Strided& b, bool accumulate) {
  std::array<float, kColumnsAtOnce> sums;
  with_element(b.type, [&]<class T>(T /*element*/)
                           HWY_ATTR { sum_products(a.at<T>(0, 0), b, sums.data()); });
  with_element(out.type, [&]<class T>(T /*element*/) HWY_ATTR {
    T* to = out.at<T>(0, 0);
    for_vectors(b.columns, [&](int64_t at, auto count) HWY_ATTR {
      const Vec sum = load(sums.data() + at, count);
      store(accumulate ? sum + load(to + at, count) : sum, to + at, count);
    });
  });
}

void multiply_row(const Strided& out, const Strided& a, const Strided& b, bool accumulate) {
  const auto run = [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t first = begin * kColumnGrain; first < end * kColumnGrain;
         first += kColumnsAtOnce) {
      const int64_t width = std::min(kColumnsAtOnce, end * kColumnGrain - first);
      multiply_columns(out.block(0, first, 1, width), a, b.block(0, first, b.rows, width),
                       accumulate);
    }
  };
  parallel_ranges(ceil_div(b.columns, kColumnGrain), kColumnGrain * b.rows, run);
}

}  // namespace
}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::ops::cpu {

HWY_EXPORT(multiply_row);

void gemv(const Strided& out, const Strided& a, const Strided& b, bool accumulate) {
  HWY_DYNAMIC_DISPATCH(multiply_row)(out, a, b, accumulate);
}

}  // namespace ingot::ops::cpu
#endif
