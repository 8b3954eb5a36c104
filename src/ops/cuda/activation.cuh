#pragma once

#include "ops/cpu/activation.h"
#include "ops/cuda/sums.cuh"

namespace ingot::ops::cuda {
namespace {

template <int N>
struct Activated {
  Pack<N> value;
  Pack<N> slope;
};

INGOT_DEVICE float sigmoid(float x) { return 1 / (1 + expf(-x)); }

template <int N>
INGOT_DEVICE Activated<N> activated(cpu::Activation activation, const Pack<N>& x) {
  using cpu::Activation;
  if (activation == Activation::kRelu) {
    return {x.map([](float t) { return t < 0 ? 0 : t; }),
            x.map([](float t) { return t > 0 ? 1.0F : 0; })};
  }
  if (activation == Activation::kGelu) {
    const auto below = x.map([](float t) { return (1 + erff(t * 0.707106781F)) / 2; });
    const auto bell = x.map([](float t) { return expf(t * t / -2) * 0.398942280F; });
    return {x * below, x * bell + below};
  }
  // The others are sigmoid(z) or x sigmoid(z), since ½(1 + tanh z) is sigmoid(2z).
  const bool tanh = activation == Activation::kGeluTanh;
  const float linear = tanh ? 1.595769122F : 1;
  const Pack<N> cubic = tanh ? x * x * (1.595769122F * 0.044715F) : Pack<N>();
  const auto open = (x * (cubic + linear)).map([](float z) { return sigmoid(z); });
  if (activation == Activation::kSigmoid) return {open, open * (1 - open)};
  return {x * open, x * open * (1 - open) * (cubic * 3 + linear) + open};
}

template <class T, int N>
__global__ void __launch_bounds__(kThreads) activate_kernel(const cpu::Gating args) {
  const Lanes<N> lanes;
  for_cells<N>(args.gate.rows, args.gate.columns, [&](int64_t row, int at) {
    const Pack<N> gate = load(row_of<T>(args.gate, row) + at, lanes);
    const Pack<N> up = args.up.data == nullptr ? 1 : load(row_of<T>(args.up, row) + at, lanes);
    store(activated(args.activation, gate).value * up, row_of<T>(args.hidden, row) + at);
  });
}

/// Returns the pack's share of the gradient of its row's weight.
template <class T, int N>
INGOT_DEVICE float gate_backward(const cpu::Gating& args, const cpu::GatingGrads& grads,
                                 int64_t row, int at, float weight) {
  const Lanes<N> lanes;
  const bool gated = args.up.data != nullptr;
  const Pack<N> gate = load(row_of<T>(args.gate, row) + at, lanes);
  const Pack<N> up = gated ? load(row_of<T>(args.up, row) + at, lanes) : 1;
  const Pack<N> unweighted = load(row_of<T>(grads.hidden, row) + at, lanes);
  const Pack<N> grad = unweighted * weight;
  const auto [value, slope] = activated(args.activation, gate);
  if (args.hidden.data != nullptr) store(value * up * weight, row_of<T>(args.hidden, row) + at);
  if (gated) store(grad * value, row_of<T>(grads.up, row) + at);
  store(grad * up * slope, row_of<T>(grads.gate, row) + at);
  return (unweighted * value * up).sum();
}

template <class T, int N>
__global__ void __launch_bounds__(kThreads)
    activate_backward_kernel(const cpu::Gating args, const cpu::GatingGrads grads) {
  for_cells<N>(args.gate.rows, args.gate.columns,
               [&](int64_t row, int at) { gate_backward<T, N>(args, grads, row, at, 1); });
}

template <class T, int N>
__global__ void __launch_bounds__(kRowThreads)
    weighted_backward_kernel(const cpu::Gating args, const cpu::GatingGrads grads) {
  for_rows(args.gate.rows, [&](int64_t row) {
    float dot = 0;
    for_columns<N>(args.gate.columns, [&](int at) {
      dot += gate_backward<T, N>(args, grads, row, at, grads.weights[row]);
    });
    dot = over_block(dot);
    if (threadIdx.x == 0) grads.weights_grad[row] = dot;
  });
}

void activate(const cpu::Gating& args) {
  const auto run = [&]<class T, int N>(T /*element*/, Lanes<N> /*lanes*/) {
    launch(activate_kernel<T, N>, blocks_for_cells(args.gate.rows * args.gate.columns / N),
           kThreads, args);
  };
  with_packs(args.gate.type, run, args.gate, args.up, args.hidden);
}

void activate_backward(const cpu::Gating& args, const cpu::GatingGrads& grads) {
  const auto run = [&]<class T, int N>(T /*element*/, Lanes<N> /*lanes*/) {
    const int64_t packs = args.gate.columns / N;
    if (grads.weights == nullptr) {
      launch(activate_backward_kernel<T, N>, blocks_for_cells(args.gate.rows * packs), kThreads,
             args, grads);
    } else {
      launch(weighted_backward_kernel<T, N>, blocks_for_rows(args.gate.rows),
             threads_for_row(packs), args, grads);
    }
  };
  with_packs(args.gate.type, run, args.gate, args.up, args.hidden, grads.hidden, grads.gate,
             grads.up);
}

}  // namespace
}  // namespace ingot::ops::cuda
