// A row passes through an fp32 buffer that stays in the first cache.
#include "ops/cpu/heads.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/memory_pool.h"
#include "base/units.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/heads.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Vec bound_of(const Shaping& args) {
  return splat(args.clip > 0 ? args.clip : std::numeric_limits<float>::infinity());
}

/// NaN stays NaN.
HWY_INLINE Vec clamp(Vec x, Vec bound) {
  return hn::IfThenElse(hn::Abs(x) > bound, hn::CopySign(bound, x), x);
}

HWY_INLINE Vec scale_of(const Shaping& args, int64_t row, int slot) {
  return splat(args.scales.data == nullptr ? 1 : args.scales.row<float>(row)[slot]);
}

template <class Count>
HWY_INLINE void add_to(float* sum, Vec term, Count count) {
  store(load(sum, count) + term, sum, count);
}

template <class T>
void read_mixed(const Shaping& args, int64_t row, float* mixed) {
  const T* own = args.own.row<T>(row);
  const T* anchor = args.anchor.row<T>(row);
  const Vec bound = bound_of(args);
  const Vec anchor_scale = scale_of(args, row, 0);
  const Vec own_scale = scale_of(args, row, 1);
  for_vectors(args.own.columns, [&](int64_t at, auto count) HWY_ATTR {
    Vec x = clamp(load(own + at, count), bound);
    if (anchor != nullptr) {
      x = hn::MulAdd(load(anchor + at, count) * load(args.of_anchor + at, count), anchor_scale,
                     x * load(args.of_own + at, count) * own_scale);
    }
    store(x, mixed + at, count);
  });
}

HWY_INLINE float inverse_rms(const float* values, int64_t size, float eps) {
  Vec squares = splat(0);
  for_vectors(size, [&](int64_t at, auto count) HWY_ATTR {
    const Vec x = load(values + at, count);
    squares = hn::MulAdd(x, x, squares);
  });
  return 1 / std::sqrt(sum_lanes(squares) / static_cast<float>(size) + eps);
}

void normalize(const Shaping& args, float* values) {
  for (int64_t first = 0; first < args.own.columns; first += args.group) {
    const Vec scale = splat(inverse_rms(values + first, args.group, args.eps));
    for_vectors(args.group, [&](int64_t offset, auto count) HWY_ATTR {
      const int64_t at = first + offset;
      Vec x = load(values + at, count) * scale * load(args.gain + at, count);
      if (args.bias != nullptr) x += load(args.bias + at, count);
      store(x, values + at, count);
    });
  }
}

void turn(const Shaping& args, int64_t row, float* values, float direction) {
  const int64_t half = args.angles.cos.columns;
  const float* cos = args.angles.cos.row<float>(row);
  const float* sin = args.angles.sin.row<float>(row);
  for (int64_t first = 0; first < args.own.columns; first += args.angles.head_size()) {
    float* head = values + first + args.angles.before;
    if (args.interleaved) {
      for (int64_t pair = 0; pair < half; ++pair) {
        const float a = head[2 * pair];
        const float b = head[2 * pair + 1];
        head[2 * pair] = a * cos[pair] - b * sin[pair] * direction;
        head[2 * pair + 1] = b * cos[pair] + a * sin[pair] * direction;
      }
      continue;
    }
    for_vectors(half, [&](int64_t at, auto count) HWY_ATTR {
      const Vec c = load(cos + at, count);
      const Vec s = load(sin + at, count) * splat(direction);
      const Vec a = load(head + at, count);
      const Vec b = load(head + half + at, count);
      store(hn::NegMulAdd(b, s, a * c), head + at, count);
      store(hn::MulAdd(a, s, b * c), head + half + at, count);
    });
  }
}

template <class From, class To>
void convert(const From* from, To* to, int64_t size) {
  for_vectors(size, [&](int64_t at, auto count)
                        HWY_ATTR { store(load(from + at, count), to + at, count); });
}

void forward(const Shaping& args, const Matrix& out) {
  parallel_ranges(out.rows, out.columns, [&](int64_t begin, int64_t end) HWY_ATTR {
    const PoolBuffer<float> values(out.columns);
    with_element(out.type, [&]<class T>(T /*element*/) HWY_ATTR {
      for (int64_t row = begin; row < end; ++row) {
        read_mixed<T>(args, row, values.data());
        if (args.group > 0) normalize(args, values.data());
        if (args.angles.cos.data != nullptr) turn(args, row, values.data(), 1);
        convert(values.data(), out.row<T>(row), out.columns);
      }
    });
  });
}

/// Turns `grad` into that of the norm's input `mixed`.
void normalize_backward(const Shaping& args, const float* mixed, float* grad, float* sums) {
  const int64_t width = args.own.columns;
  for (int64_t first = 0; first < width; first += args.group) {
    const Vec scale = splat(inverse_rms(mixed + first, args.group, args.eps));
    Vec dot = splat(0);
    for_vectors(args.group, [&](int64_t offset, auto count) HWY_ATTR {
      const int64_t at = first + offset;
      const Vec direct = load(grad + at, count);
      const Vec product = direct * load(mixed + at, count) * scale;
      add_to(sums + ShapingGrads::kGain * width + at, product, count);
      if (args.bias != nullptr) add_to(sums + ShapingGrads::kBias * width + at, direct, count);
      dot = hn::MulAdd(product, load(args.gain + at, count), dot);
    });
    const Vec pull = splat(sum_lanes(dot) / static_cast<float>(args.group)) * scale;
    for_vectors(args.group, [&](int64_t offset, auto count) HWY_ATTR {
      const int64_t at = first + offset;
      const Vec direct = load(grad + at, count) * load(args.gain + at, count);
      store(hn::NegMulAdd(load(mixed + at, count), pull, direct) * scale, grad + at, count);
    });
  }
}

template <class T>
void mix_backward(const Shaping& args, const ShapingGrads& grads, int64_t row, const float* grad,
                  float* sums) {
  const int64_t width = args.own.columns;
  const T* own = args.own.row<T>(row);
  const T* anchor = args.anchor.row<T>(row);
  T* own_grad = grads.own.row<T>(row);
  T* anchor_grad = grads.anchor.row<T>(row);
  const Vec bound = bound_of(args);
  const Vec anchor_scale = scale_of(args, row, 0);
  const Vec own_scale = scale_of(args, row, 1);
  Vec anchor_dot = splat(0);
  Vec own_dot = splat(0);
  for_vectors(width, [&](int64_t at, auto count) HWY_ATTR {
    const Vec x = load(own + at, count);
    Vec passed = load(grad + at, count);
    if (anchor != nullptr) {
      const Vec of_anchor = load(args.of_anchor + at, count);
      const Vec of_own = load(args.of_own + at, count);
      const Vec with_anchor = passed * load(anchor + at, count);
      const Vec with_own = passed * clamp(x, bound);
      add_to(sums + ShapingGrads::kOfAnchor * width + at, with_anchor * anchor_scale, count);
      add_to(sums + ShapingGrads::kOfOwn * width + at, with_own * own_scale, count);
      anchor_dot = hn::MulAdd(with_anchor, of_anchor, anchor_dot);
      own_dot = hn::MulAdd(with_own, of_own, own_dot);
      store(passed * of_anchor * anchor_scale, anchor_grad + at, count);
      passed *= of_own * own_scale;
    }
    store(hn::IfThenZeroElse(hn::Abs(x) > bound, passed), own_grad + at, count);
  });
  if (float* scale_grads = grads.scales.row<float>(row)) {
    scale_grads[0] = sum_lanes(anchor_dot);
    scale_grads[1] = sum_lanes(own_dot);
  }
}

void backward(const Shaping& args, const ShapingGrads& grads) {
  constexpr int64_t kRows = ShapingGrads::kBlockRows;
  const int64_t rows = args.own.rows;
  const int64_t width = args.own.columns;
  const int64_t per_block = ShapingGrads::kVectors * width;
  parallel_ranges(ceil_div(rows, kRows), kRows * width, [&](int64_t begin, int64_t end) HWY_ATTR {
    const PoolBuffer<float> mixed(width);
    const PoolBuffer<float> grad(width);
    std::fill(grads.vectors + begin * per_block, grads.vectors + end * per_block, 0.0F);
    with_element(args.own.type, [&]<class T>(T /*element*/) HWY_ATTR {
      for (int64_t row = begin * kRows; row < std::min(rows, end * kRows); ++row) {
        float* sums = grads.vectors + row / kRows * per_block;
        convert(grads.out.row<T>(row), grad.data(), width);
        if (args.angles.cos.data != nullptr) turn(args, row, grad.data(), -1);
        if (args.group > 0) {
          read_mixed<T>(args, row, mixed.data());
          normalize_backward(args, mixed.data(), grad.data(), sums);
        }
        mix_backward<T>(args, grads, row, grad.data(), sums);
      }
    });
  });
}

}  // namespace
}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::ops::cpu {

HWY_EXPORT(forward);
HWY_EXPORT(backward);

void shape_heads(const Shaping& args, const Matrix& out) {
  HWY_DYNAMIC_DISPATCH(forward)(args, out);
}

void shape_heads_backward(const Shaping& args, const ShapingGrads& grads) {
  HWY_DYNAMIC_DISPATCH(backward)(args, grads);
}

}  // namespace ingot::ops::cpu
#endif
