#include "ops/cpu/sum_squares.h"

#include <algorithm>
#include <numeric>

#include "base/memory_pool.h"
#include "base/units.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/sum_squares.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {
namespace {

/// Summed in fp32 lanes; the blocks are then summed in fp64.
constexpr int64_t kBlock = 4096;

template <class Element>
double total_of(const Element* values, int64_t size) {
  const int64_t blocks = ceil_div(size, kBlock);
  const PoolBuffer<float> sums(blocks);
  parallel_ranges(blocks, kBlock, [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t block = begin; block < end; ++block) {
      const Element* from = values + block * kBlock;
      Vec sum = splat(0);
      for_vectors(std::min(kBlock, size - block * kBlock), [&](int64_t at, auto count) HWY_ATTR {
        const Vec value = load(from + at, count);
        sum = hn::MulAdd(value, value, sum);
      });
      sums.data()[block] = sum_lanes(sum);
    }
  });
  return std::accumulate(sums.data(), sums.data() + blocks, 0.0);
}

double total(const void* values, Type type, int64_t size) {
  return type == Type::kFp32 ? total_of(static_cast<const float*>(values), size)
                             : total_of(static_cast<const Bf16*>(values), size);
}

}  // namespace
}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::ops::cpu {

HWY_EXPORT(total);

void sum_squares(const void* values, Type type, int64_t size, double* sum) {
  *sum = HWY_DYNAMIC_DISPATCH(total)(values, type, size);
}

}  // namespace ingot::ops::cpu
#endif
