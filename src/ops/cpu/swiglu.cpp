#include "ops/cpu/swiglu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/swiglu.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {
namespace {

void forward(const Matrix& gate_up, const Matrix& hidden) {
  for_rows(hidden, [&]<class T>(int64_t row, T /*element*/) HWY_ATTR {
    const T* gates = gate_up.row<T>(row);
    const T* ups = gates + hidden.columns;
    T* out = hidden.row<T>(row);
    for_vectors(hidden.columns, [&](int64_t at, auto count) HWY_ATTR {
      const Vec gate = load(gates + at, count);
      store(gate * sigmoid(gate) * load(ups + at, count), out + at, count);
    });
  });
}

void backward(const Matrix& gate_up, const Matrix& hidden) {
  for_rows(hidden, [&]<class T>(int64_t row, T /*element*/) HWY_ATTR {
    T* gates = gate_up.row<T>(row);
    T* ups = gates + hidden.columns;
    T* out = hidden.row<T>(row);
    for_vectors(hidden.columns, [&](int64_t at, auto count) HWY_ATTR {
      const Vec gate = load(gates + at, count);
      const Vec up = load(ups + at, count);
      const Vec grad = load(out + at, count);
      const Vec open = sigmoid(gate);
      const Vec silu = gate * open;
      store(grad * up * hn::MulAdd(silu, splat(1) - open, open), gates + at, count);
      store(grad * silu, ups + at, count);
      store(silu * up, out + at, count);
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

void swiglu(const Matrix& gate_up, const Matrix& hidden) {
  HWY_DYNAMIC_DISPATCH(forward)(gate_up, hidden);
}

void swiglu_backward(const Matrix& gate_up, const Matrix& hidden) {
  HWY_DYNAMIC_DISPATCH(backward)(gate_up, hidden);
}

}  // namespace ingot::ops::cpu
#endif
