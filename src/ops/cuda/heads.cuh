// A block takes a row, and shares only a number or two for each group of the norm. A value that a
// thread needs from another's pack, it forms again from the cache.
#pragma once

#include <bit>

#include "ops/cpu/heads.h"
#include "ops/cuda/sums.cuh"
#include "ops/kernel_table.h"

namespace ingot::ops::cuda {
namespace {

/// The steps of a Shaping, for the packs of one row.
template <class T, int N>
struct ShapedRow {
  const cpu::Shaping& args;
  int64_t row;

  template <class Element>
  INGOT_DEVICE Pack<N> read(const Element* values, int at) const {
    return load(values + at, Lanes<N>());
  }
  INGOT_DEVICE Pack<N> read(const Matrix& matrix, int at) const {
    return read(row_of<T>(matrix, row), at);
  }

  INGOT_DEVICE bool mixes() const { return args.anchor.data != nullptr; }
  INGOT_DEVICE float scale(int slot) const {
    return args.scales.data == nullptr ? 1 : row_of<float>(args.scales, row)[slot];
  }
  INGOT_DEVICE bool is_clipped(float x) const { return args.clip > 0 && fabsf(x) > args.clip; }
  INGOT_DEVICE Pack<N> clamped(const Pack<N>& own) const {
    return own.map([&](float x) { return is_clipped(x) ? copysignf(args.clip, x) : x; });
  }

  INGOT_DEVICE Pack<N> mixed(int at) const {
    const Pack<N> own = clamped(read(args.own, at));
    if (!mixes()) return own;
    return read(args.anchor, at) * read(args.of_anchor, at) * scale(0) +
           own * read(args.of_own, at) * scale(1);
  }

  /// The pack at `at` of the row `values(column)`, turned by the angles times `direction`.
  template <class Values>
  INGOT_DEVICE Pack<N> turned(int at, float direction, Values values) const {
    const Pack<N> own = values(at);
    if (args.angles.cos.data == nullptr) return own;
    const int half = static_cast<int>(args.angles.cos.columns);
    const int before = static_cast<int>(args.angles.before);
    const int place = at % (before + 2 * half + static_cast<int>(args.angles.after)) - before;
    if (place < 0 || place >= 2 * half) return own;
    const float* cos = row_of<float>(args.angles.cos, row);
    const float* sin = row_of<float>(args.angles.sin, row);
    if (N > 1 && args.interleaved) {
      return Pack<N>::of([&](int lane) {
        const int angle = place / 2 + lane / 2;
        return own[lane] * cos[angle] +
               own[(lane ^ 1) % N] * sin[angle] * (lane % 2 == 1 ? direction : -direction);
      });
    }
    const bool second = args.interleaved ? place % 2 == 1 : place >= half;
    const int angle = args.interleaved ? place / 2 : place - (second ? half : 0);
    const int distance = args.interleaved ? 1 : half;
    return own * read(cos, angle) + values(second ? at - distance : at + distance) *
                                        read(sin, angle) * (second ? direction : -direction);
  }

  /// Sets `means[g]` to the mean of `terms(column)` over each group g. `team` threads take a group,
  /// or the whole block the only one. Ends in a barrier.
  template <class Terms>
  INGOT_DEVICE void find_means(float* means, int team, Terms terms) const {
    const int size = static_cast<int>(args.group);
    const int groups = static_cast<int>(args.own.columns) / size;
    if (groups == 1) team = blockDim.x;
    const int member = threadIdx.x % team;
    for (int first = 0; first < groups; first += blockDim.x / team) {
      const int group = first + threadIdx.x / team;
      float sum = 0;
      for (int at = member * N; group < groups && at < size; at += team * N)
        sum += terms(group * size + at).sum();
      sum = groups == 1 ? over_block(sum) : over_team(sum, team);
      if (group < groups && member == 0) means[group] = sum / static_cast<float>(size);
    }
    __syncthreads();
  }

  INGOT_DEVICE void find_mean_squares(float* mean_squares, int team) const {
    __syncthreads();  // the last row's readers are done
    find_means(mean_squares, team, [&](int at) {
      const Pack<N> x = mixed(at);
      return x * x;
    });
  }
  INGOT_DEVICE int group_of(int at) const { return at / static_cast<int>(args.group); }
  INGOT_DEVICE float inverse_rms(const float* mean_squares, int at) const {
    return 1 / sqrtf(mean_squares[group_of(at)] + args.eps);
  }
};

template <class T, int N>
__global__ void __launch_bounds__(kRowThreads)
    shape_heads_kernel(const cpu::Shaping args, const Matrix out, int team) {
  __shared__ float mean_squares[kMostNormGroups];
  for_rows(out.rows, [&](int64_t index) {
    const ShapedRow<T, N> row{args, index};
    if (args.group > 0) row.find_mean_squares(mean_squares, team);
    const auto normed = [&](int at) {
      Pack<N> x = row.mixed(at);
      if (args.group == 0) return x;
      x = x * row.inverse_rms(mean_squares, at) * row.read(args.gain, at);
      return args.bias == nullptr ? x : x + row.read(args.bias, at);
    };
    for_columns<N>(out.columns,
                   [&](int at) { store(row.turned(at, 1, normed), row_of<T>(out, index) + at); });
  });
}

/// Each is [blocks, W], or null.
struct VectorShares {
  float* gain;
  float* bias;
  float* of_anchor;
  float* of_own;
};

template <class T, int N>
__global__ void __launch_bounds__(kRowThreads)
    shape_heads_backward_kernel(const cpu::Shaping args, const cpu::ShapingGrads grads,
                                const VectorShares shares, int team) {
  __shared__ float mean_squares[kMostNormGroups];
  __shared__ float mean_dots[kMostNormGroups];
  const int64_t width = args.own.columns;
  ColumnShare<N> gain_grad(shares.gain, width);
  ColumnShare<N> bias_grad(shares.bias, width);
  ColumnShare<N> of_anchor_grad(shares.of_anchor, width);
  ColumnShare<N> of_own_grad(shares.of_own, width);
  for_rows(args.own.rows, [&](int64_t index) {
    const ShapedRow<T, N> row{args, index};
    const auto normed_grad = [&](int at) {
      return row.turned(at, -1, [&](int column) { return row.read(grads.out, column); });
    };
    if (args.group > 0) {
      row.find_mean_squares(mean_squares, team);
      row.find_means(mean_dots, team, [&](int at) {
        return normed_grad(at) * row.read(args.gain, at) * row.mixed(at);
      });
    }
    float anchor_dot = 0;
    float own_dot = 0;
    for_columns<N>(width, [&](int at) {
      Pack<N> grad = normed_grad(at);
      if (args.group > 0) {
        const float scale = row.inverse_rms(mean_squares, at);
        const Pack<N> unit = row.mixed(at) * scale;
        gain_grad.add(at, grad * unit);
        bias_grad.add(at, grad);
        const float pull = mean_dots[row.group_of(at)] * scale;
        grad = (grad * row.read(args.gain, at) - unit * pull) * scale;
      }
      const Pack<N> own = row.read(args.own, at);
      if (row.mixes()) {
        const Pack<N> of_anchor = row.read(args.of_anchor, at);
        const Pack<N> with_anchor = grad * row.read(args.anchor, at);
        of_anchor_grad.add(at, with_anchor * row.scale(0));
        anchor_dot += (with_anchor * of_anchor).sum();
        store(grad * of_anchor * row.scale(0), row_of<T>(grads.anchor, index) + at);
        const Pack<N> of_own = row.read(args.of_own, at);
        const Pack<N> with_own = grad * row.clamped(own);
        of_own_grad.add(at, with_own * row.scale(1));
        own_dot += (with_own * of_own).sum();
        grad = grad * of_own * row.scale(1);
      }
      store(Pack<N>::of([&](int lane) { return row.is_clipped(own[lane]) ? 0 : grad[lane]; }),
            row_of<T>(grads.own, index) + at);
    });
    if (grads.scales.data == nullptr) return;
    anchor_dot = over_block(anchor_dot);
    own_dot = over_block(own_dot);
    if (threadIdx.x == 0) {
      row_of<float>(grads.scales, index)[0] = anchor_dot;
      row_of<float>(grads.scales, index)[1] = own_dot;
    }
  });
  gain_grad.finish();
  bias_grad.finish();
  of_anchor_grad.finish();
  of_own_grad.finish();
}

inline int team_for(int64_t packs) {
  return static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(packs, kWarp)));
}

template <class Body, class... Others>
void with_shaping_packs(const cpu::Shaping& args, const Body& body, const Others&... others) {
  with_packs(args.own.type, body, args.own, args.anchor, args.of_anchor, args.of_own, args.group,
             args.gain, args.bias, args.angles.cos, args.angles.sin, args.angles.before,
             args.angles.after, others...);
}

void shape_heads(const cpu::Shaping& args, const Matrix& out) {
  const auto run = [&]<class T, int N>(T /*element*/, Lanes<N> /*lanes*/) {
    launch(shape_heads_kernel<T, N>, blocks_for_rows(out.rows), threads_for_row(out.columns / N),
           args, out, team_for(args.group / N));
  };
  with_shaping_packs(args, run, out);
}

void shape_heads_backward(const cpu::Shaping& args, const cpu::ShapingGrads& grads) {
  using Grads = cpu::ShapingGrads;
  const int64_t width = args.own.columns;
  const int64_t blocks = blocks_with_shares(args.own.rows, /*least_each=*/4);
  const auto sum_for = [&](const float* vector, Grads::Vector index) {
    return ColumnSum(vector == nullptr ? nullptr : grads.vectors + index * width, blocks, width);
  };
  const ColumnSum gain = sum_for(args.gain, Grads::kGain);
  const ColumnSum bias = sum_for(args.bias, Grads::kBias);
  const ColumnSum of_anchor = sum_for(args.of_anchor, Grads::kOfAnchor);
  const ColumnSum of_own = sum_for(args.of_own, Grads::kOfOwn);
  const VectorShares shares{gain.shares(), bias.shares(), of_anchor.shares(), of_own.shares()};
  const auto run = [&]<class T, int N>(T /*element*/, Lanes<N> /*lanes*/) {
    launch(shape_heads_backward_kernel<T, N>, blocks, threads_for_row(width / N), args, grads,
           shares, team_for(args.group / N));
  };
  with_shaping_packs(args, run, grads.out, grads.own, grads.anchor);
  for (const ColumnSum* sum : {&gain, &bias, &of_anchor, &of_own}) sum->add_to_total();
}

}  // namespace
}  // namespace ingot::ops::cuda
