#include "ops/cpu/router.h"

#include <algorithm>
#include <limits>

#include "base/memory_pool.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/router.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {
namespace {

/// Keys are finite, and so above one that is out of the choice.
constexpr float kOut = -std::numeric_limits<float>::infinity();
constexpr float kKeyBound = std::numeric_limits<float>::max() / 4;

void score(Scoring scoring, float* values, int64_t size) {
  if (scoring == Scoring::kSigmoid) {
    for_vectors(size, [&](int64_t at, auto count) HWY_ATTR {
      store(sigmoid(load(values + at, count)), values + at, count);
    });
    return;
  }
  const Vec top = splat(largest(values, size));
  Vec sum = splat(0);
  for_vectors(size, [&](int64_t at, auto count) HWY_ATTR {
    const Vec weight = power_of_two((load(values + at, count) - top) * splat(kLog2E));
    store(weight, values + at, count);
    sum += fill_rest(weight, count, splat(0));
  });
  const Vec total = splat(sum_lanes(sum));
  for_vectors(size, [&](int64_t at, auto count)
                        HWY_ATTR { store(load(values + at, count) / total, values + at, count); });
}

/// The place of the first of the largest keys, which is then out.
int64_t take_best(float* keys, int64_t size) {
  const Vec best = splat(largest(keys, size));
  int64_t place = -1;
  for_vectors(size, [&](int64_t at, auto count) HWY_ATTR {
    if (place >= 0) return;
    const auto lane = hn::FindFirstTrue(kFloats, load(keys + at, count) == best);
    if (lane >= 0) place = at + lane;
  });
  keys[place] = kOut;
  return place;
}

float sum_of_best_two(const float* keys, int64_t size) {
  float first = kOut;
  float second = kOut;
  for (int64_t at = 0; at < size; ++at) {
    second = std::max(second, std::min(first, keys[at]));
    first = std::max(first, keys[at]);
  }
  return size > 1 ? first + second : first;
}

void bar_lesser_groups(const RouterOptions& options, float* keys, int64_t experts, float* merits) {
  const int64_t size = experts / options.groups;
  for (int64_t group = 0; group < options.groups; ++group) {
    merits[group] = sum_of_best_two(keys + group * size, size);
  }
  for (int64_t taken = 0; taken < options.top_groups; ++taken) take_best(merits, options.groups);
  for (int64_t group = 0; group < options.groups; ++group) {
    if (merits[group] != kOut) std::fill_n(keys + group * size, size, kOut);
  }
}

float divisor_of(const Routing& args, int64_t row) {
  if (!args.options.normalizes) return 1;
  float sum = 0;
  for (int64_t slot = row * args.options.active; slot < (row + 1) * args.options.active; ++slot) {
    sum += args.scores.row<float>(row)[args.choices[slot]];
  }
  return sum + kRouterEps;
}

void forward(const Routing& args, const float* bias) {
  const RouterOptions& options = args.options;
  const int64_t experts = args.scores.columns;
  const int64_t cost = experts * options.active;
  parallel_ranges(args.scores.rows, cost, [&](int64_t begin, int64_t end) HWY_ATTR {
    const PoolBuffer<float> keys(experts);
    const PoolBuffer<float> merits(options.groups);
    for (int64_t row = begin; row < end; ++row) {
      float* scores = args.scores.row<float>(row);
      score(options.scoring, scores, experts);
      for_vectors(experts, [&](int64_t at, auto count) HWY_ATTR {
        Vec key = load(scores + at, count);
        if (bias != nullptr) key += load(bias + at, count);
        const Vec bound = splat(kKeyBound);
        store(hn::IfThenElse(hn::IsNaN(key), bound, hn::Clamp(key, hn::Neg(bound), bound)),
              keys.data() + at, count);
      });
      if (options.top_groups < options.groups)
        bar_lesser_groups(options, keys.data(), experts, merits.data());
      const int64_t first = row * options.active;
      for (int64_t slot = first; slot < first + options.active; ++slot) {
        args.choices[slot] = take_best(keys.data(), experts);
      }
      const float divisor = divisor_of(args, row);
      for (int64_t slot = first; slot < first + options.active; ++slot) {
        args.weights[slot] =
            scores[args.choices[slot]] / divisor * static_cast<float>(options.scale);
      }
    }
  });
}

void add_weights_grad(const Routing& args, const float* weights_grad, int64_t row, float* grad) {
  const RouterOptions& options = args.options;
  const int64_t first = row * options.active;
  const float divisor = divisor_of(args, row);
  float pull = 0;
  for (int64_t slot = first; options.normalizes && slot < first + options.active; ++slot) {
    pull += weights_grad[slot] * (args.scores.row<float>(row)[args.choices[slot]] / divisor);
  }
  for (int64_t slot = first; slot < first + options.active; ++slot) {
    grad[args.choices[slot]] +=
        (weights_grad[slot] - pull) * static_cast<float>(options.scale) / divisor;
  }
}

void backward(const Routing& args, const float* weights_grad, const Matrix& grads) {
  const int64_t experts = args.scores.columns;
  const bool is_softmax = args.options.scoring == Scoring::kSoftmax;
  parallel_ranges(grads.rows, experts, [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t row = begin; row < end; ++row) {
      const float* scores = args.scores.row<float>(row);
      float* grad = grads.row<float>(row);
      if (weights_grad != nullptr) add_weights_grad(args, weights_grad, row, grad);
      Vec dot = splat(0);
      for_vectors(experts, [&](int64_t at, auto count) HWY_ATTR {
        dot = hn::MulAdd(load(scores + at, count), load(grad + at, count), dot);
      });
      const Vec mean = splat(sum_lanes(dot));
      for_vectors(experts, [&](int64_t at, auto count) HWY_ATTR {
        const Vec p = load(scores + at, count);
        const Vec direct = load(grad + at, count);
        store(p * (is_softmax ? direct - mean : direct * (splat(1) - p)), grad + at, count);
      });
    }
  });
}

}  // namespace
}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::ops::cpu {

HWY_EXPORT(forward);
HWY_EXPORT(backward);

void route(const Routing& args, const float* bias) { HWY_DYNAMIC_DISPATCH(forward)(args, bias); }

void route_backward(const Routing& args, const float* weights_grad, const Matrix& grad) {
  HWY_DYNAMIC_DISPATCH(backward)(args, weights_grad, grad);
}

}  // namespace ingot::ops::cpu
#endif
