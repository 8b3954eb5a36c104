#include "ops/cpu/next_attention.h"

#include "base/memory_pool.h"
#include "ops/cpu/gemv.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/next_attention.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {
namespace {

void read_head(const Matrix& from, int64_t head, int64_t size, float factor, float* to) {
  with_element(from.type, [&]<class T>(T /*element*/) HWY_ATTR {
    for_vectors(size, [&](int64_t at, auto count) HWY_ATTR {
      store(load(from.row<T>(0) + head * size + at, count) * splat(factor), to + at, count);
    });
  });
}

void softmax_in_place(float* scores, int64_t size, float cap) {
  if (cap > 0) cap_in_place(scores, size, cap);
  const Vec share = splat(1 / exponentiate(scores, size, largest(scores, size), /*cap=*/0));
  for_vectors(size, [&](int64_t at, auto count)
                        HWY_ATTR { store(load(scores + at, count) * share, scores + at, count); });
}

void attend_to_cache(const NextAttention& args) {
  const int64_t size = args.head_dim;
  const int64_t seen = args.place + 1 - args.first;
  const auto cached = [&](float* cache, int64_t head, int64_t place) {
    return cache + (head * args.capacity + place) * size;
  };
  for (int64_t head = 0; head < args.k.columns / size; ++head) {
    read_head(args.k, head, size, 1, cached(args.keys, head, args.place));
    read_head(args.v, head, size, 1, cached(args.values, head, args.place));
  }
  const int64_t group = args.q.columns / args.k.columns;
  const Strided out{args.out.data, args.out.type, 1, args.out.columns, args.out.columns, 1};
  const int64_t heads = args.q.columns / size;
  const PoolBuffer<float> memory(heads * (size + seen));
  parallel_ranges(heads, seen * size, [&](int64_t begin, int64_t end) HWY_ATTR {
    float* room = memory.data() + begin * (size + seen);
    const Strided query{room, Type::kFp32, 1, size, size, 1};
    const Strided scores{room + size, Type::kFp32, 1, seen, seen, 1};
    for (int64_t head = begin; head < end; ++head) {
      const auto visible = [&](float* cache) {
        return Strided{cached(cache, head / group, args.first), Type::kFp32, seen, size, size, 1};
      };
      read_head(args.q, head, size, args.scale, room);
      gemv(scores, query, visible(args.keys).transposed(), /*accumulate=*/false);
      softmax_in_place(room + size, seen, args.soft_cap);
      gemv(out.block(0, head * size, 1, size), scores, visible(args.values), /*accumulate=*/false);
    }
  });
}

}  // namespace
}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::ops::cpu {

HWY_EXPORT(attend_to_cache);

void next_attention(const NextAttention& args) { HWY_DYNAMIC_DISPATCH(attend_to_cache)(args); }

}  // namespace ingot::ops::cpu
#endif
