#include "ops/cpu/update.h"

#include <algorithm>

#include "base/memory_pool.h"
#include "base/units.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/update.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {
namespace {

/// Summed in fp32 lanes; the blocks are then summed in fp64.
constexpr int64_t kBlock = 4096;

/// A moment that gets no gradient decays into denormals, which are slow and never reach zero.
HWY_INLINE Vec flushed(Vec moment) {
  return hn::IfThenZeroElse(hn::Abs(moment) < splat(kTiny), moment);
}

/// atan2(y, x) for x >= 0, with one division and a relative error under 2e-7.
HWY_INLINE Vec angle(Vec y, Vec x) {
  const Vec height = hn::Abs(y);
  const Vec ratio = hn::Min(height, x) / hn::Max(hn::Max(height, x), splat(kTiny));
  const Vec square = ratio * ratio;
  Vec series = splat(0.00292068603F);
  for (const float term : {-0.0163679048F, 0.0432118252F, -0.0755221173F, 0.106660038F,
                           -0.142110556F, 0.199937731F, -0.333331525F})
    series = hn::MulAdd(series, square, splat(term));
  const Vec flat = hn::MulAdd(series * square, ratio, ratio);
  return hn::CopySignToAbs(
      hn::IfThenElse(height > x, splat(std::numbers::pi_v<float> / 2) - flat, flat), y);
}

template <class Count>
HWY_INLINE void move_weights(const Descent& args, Vec direction, int64_t at, Count count) {
  const Vec old = load(args.weight + at, count);
  Vec decay = splat(args.decay);
  if (args.cautious) decay = hn::IfThenZeroElse(direction * old < splat(0), decay);
  const Vec loss = hn::MulAdd(splat(args.step), direction, decay * old);
  Vec weight = old - loss;
  if (args.z != nullptr) {
    // The same as finding x, moving it towards the new z, and mixing the two again.
    const Vec z = load(args.z + at, count);
    weight = hn::NegMulAdd(splat(1 - args.beta * (1 - args.share)), loss,
                           hn::MulAdd(splat(args.share), z - old, old));
    store(z - loss, args.z + at, count);
  }
  store(weight, args.weight + at, count);
  if (args.bf16_weight != nullptr) store(weight, static_cast<Bf16*>(args.bf16_weight) + at, count);
}

/// Adam's factors, as vectors.
struct Moments {
  Adam args;
  Vec beta1 = splat(static_cast<float>(args.beta1));
  Vec beta2 = splat(static_cast<float>(args.beta2));
  Vec share1 = splat(static_cast<float>(1 - args.beta1));
  Vec share2 = splat(static_cast<float>(1 - args.beta2));

  template <class Count>
  HWY_INLINE Vec grad(int64_t at, Count count) const {
    return load(args.grad + at, count) * splat(args.grad_scale);
  }
  template <class Count>
  HWY_INLINE Vec first(Vec grad, int64_t at, Count count) const {
    if (args.m == nullptr) return grad;
    return flushed(hn::MulAdd(beta1, load(args.m + at, count), share1 * grad));
  }
  template <class Count>
  HWY_INLINE Vec second(Vec grad, int64_t at, Count count) const {
    const Vec v = flushed(hn::MulAdd(beta2, load(args.v + at, count), share2 * grad * grad));
    return hn::IfThenElse(v < splat(args.v_floor), splat(args.v_floor), v);
  }
  HWY_INLINE Vec direction(Vec grad, Vec m, Vec v) const {
    const Vec ahead = hn::MulAdd(splat(args.m_share), m, splat(args.grad_share) * grad);
    const Vec root =
        hn::MulAdd(hn::Sqrt(v + splat(args.v_offset)), splat(args.root_scale), splat(args.eps));
    return args.atan ? angle(ahead, root) : ahead / hn::Max(root, splat(kTiny));
  }
};

void descend_all(const float* direction, const Descent& descent) {
  parallel_ranges(descent.size, 1, [&](int64_t begin, int64_t end) HWY_ATTR {
    const Descent args = descent;
    for_vectors(end - begin, [&](int64_t offset, auto count) HWY_ATTR {
      move_weights(args, load(direction + begin + offset, count), begin + offset, count);
    });
  });
}

void adam_all(const Adam& adam, const Descent& descent) {
  parallel_ranges(descent.size, 1, [&](int64_t begin, int64_t end) HWY_ATTR {
    const Descent args = descent;
    const Moments moments{adam};
    for_vectors(end - begin, [&](int64_t offset, auto count) HWY_ATTR {
      const int64_t at = begin + offset;
      const Vec grad = moments.grad(at, count);
      const Vec m = moments.first(grad, at, count);
      const Vec v = moments.second(grad, at, count);
      if (moments.args.m != nullptr) store(m, moments.args.m + at, count);
      store(v, moments.args.v + at, count);
      move_weights(args, moments.direction(grad, m, v), at, count);
    });
  });
}

struct AdamSums {
  double ratios;
  double directions;
};

void sum_all(const Adam& adam, int64_t size, bool of_directions, double* totals) {
  const int64_t blocks = ceil_div(size, kBlock);
  const PoolBuffer<AdamSums> sums(blocks);
  parallel_ranges(blocks, kBlock, [&](int64_t begin, int64_t end) HWY_ATTR {
    const Moments moments{adam};
    for (int64_t block = begin; block < end; ++block) {
      Vec ratios = splat(0);
      Vec directions = splat(0);
      for_vectors(
          std::min(kBlock, size - block * kBlock), [&](int64_t offset, auto count) HWY_ATTR {
            const int64_t at = block * kBlock + offset;
            const Vec grad = moments.grad(at, count);
            const Vec v = moments.second(grad, at, count);
            ratios += grad * grad / hn::Max(v, splat(kTiny));
            if (!of_directions) return;
            const Vec direction = moments.direction(grad, moments.first(grad, at, count), v);
            directions = hn::MulAdd(direction, direction, directions);
          });
      sums.data()[block] = {sum_lanes(ratios), sum_lanes(directions)};
    }
  });
  totals[0] = totals[1] = 0;
  for (int64_t block = 0; block < blocks; ++block) {
    totals[0] += sums.data()[block].ratios;
    totals[1] += sums.data()[block].directions;
  }
}

}  // namespace
}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::ops::cpu {

HWY_EXPORT(descend_all);
HWY_EXPORT(adam_all);
HWY_EXPORT(sum_all);

void descend(const float* direction, const Descent& descent) {
  HWY_DYNAMIC_DISPATCH(descend_all)(direction, descent);
}

void adam(const Adam& adam, const Descent& descent) {
  HWY_DYNAMIC_DISPATCH(adam_all)(adam, descent);
}

void adam_sums(const Adam& adam, int64_t size, bool of_directions, double* sums) {
  HWY_DYNAMIC_DISPATCH(sum_all)(adam, size, of_directions, sums);
}

}  // namespace ingot::ops::cpu
#endif
