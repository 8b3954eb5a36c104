#include "ops/cpu/activation.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/activation.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {
namespace {

/// x times the normal distribution's integral, by formula 7.1.26 of Abramowitz and Stegun, whose
/// error is under 1e-7.
HWY_INLINE Vec gelu(Vec x, Vec& slope) {
  const Vec bell = power_of_two(x * x * splat(-kLog2E / 2));
  const Vec t = splat(1) / hn::MulAdd(hn::Abs(x), splat(0.231641888F), splat(1));
  Vec series = hn::MulAdd(t, splat(1.061405429F), splat(-1.453152027F));
  for (const float term : {1.421413741F, -0.284496736F, 0.254829592F}) {
    series = hn::MulAdd(t, series, splat(term));
  }
  const Vec tail = series * t * bell * splat(0.5F);
  const Vec below = hn::IfThenElse(x < splat(0), tail, splat(1) - tail);
  slope = hn::MulAdd(x * bell, splat(0.398942280F), below);
  return x * below;
}

/// ½(1 + tanh z) is sigmoid(2z).
HWY_INLINE Vec gelu_tanh(Vec x, Vec& slope) {
  const Vec linear = splat(1.595769122F);
  const Vec cubic = x * x * splat(1.595769122F * 0.044715F);
  const Vec open = sigmoid(x * (linear + cubic));
  const Vec value = x * open;
  slope = hn::MulAdd(value * (splat(1) - open), hn::MulAdd(cubic, splat(3), linear), open);
  return value;
}

HWY_INLINE Vec activated(Activation activation, Vec x, Vec& slope) {
  if (activation == Activation::kGelu) return gelu(x, slope);
  if (activation == Activation::kGeluTanh) return gelu_tanh(x, slope);
  if (activation == Activation::kRelu) {
    slope = hn::IfThenElseZero(x > splat(0), splat(1));
    return hn::IfThenZeroElse(x < splat(0), x);
  }
  const Vec open = sigmoid(x);
  if (activation == Activation::kSigmoid) {
    slope = open * (splat(1) - open);
    return open;
  }
  const Vec silu = x * open;
  slope = hn::MulAdd(silu, splat(1) - open, open);
  return silu;
}

void forward(const Gating& args) {
  for_rows(args.gate, [&]<class T>(int64_t row, T /*element*/) HWY_ATTR {
    const Activation activation = args.activation;
    const T* gates = args.gate.row<T>(row);
    const T* ups = args.up.row<T>(row);
    T* out = args.hidden.row<T>(row);
    for_vectors(args.gate.columns, [&](int64_t at, auto count) HWY_ATTR {
      Vec slope;
      const Vec value = activated(activation, load(gates + at, count), slope);
      store(ups == nullptr ? value : value * load(ups + at, count), out + at, count);
    });
  });
}

void backward(const Gating& args, const GatingGrads& grads) {
  for_rows(args.gate, [&]<class T>(int64_t row, T /*element*/) HWY_ATTR {
    const Activation activation = args.activation;
    const T* gates = args.gate.row<T>(row);
    const T* ups = args.up.row<T>(row);
    const T* hidden_grads = grads.hidden.row<T>(row);
    T* hidden = args.hidden.row<T>(row);
    T* gate_grads = grads.gate.row<T>(row);
    T* up_grads = grads.up.row<T>(row);
    const Vec weight = splat(grads.weights == nullptr ? 1 : grads.weights[row]);
    Vec dot = splat(0);
    for_vectors(args.gate.columns, [&](int64_t at, auto count) HWY_ATTR {
      Vec slope;
      const Vec value = activated(activation, load(gates + at, count), slope);
      const Vec up = ups == nullptr ? splat(1) : load(ups + at, count);
      const Vec unweighted = load(hidden_grads + at, count);
      const Vec grad = unweighted * weight;
      dot = hn::MulAdd(unweighted, value * up, dot);
      store(grad * up * slope, gate_grads + at, count);
      if (ups != nullptr) store(grad * value, up_grads + at, count);
      if (hidden != nullptr) store(value * up * weight, hidden + at, count);
    });
    if (grads.weights != nullptr) grads.weights_grad[row] = sum_lanes(dot);
  });
}

}  // namespace
}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::ops::cpu {

HWY_EXPORT(forward);
HWY_EXPORT(backward);

void activate(const Gating& args) { HWY_DYNAMIC_DISPATCH(forward)(args); }

void activate_backward(const Gating& args, const GatingGrads& grads) {
  HWY_DYNAMIC_DISPATCH(backward)(args, grads);
}

}  // namespace ingot::ops::cpu
#endif
