#include "ops/cpu/attention.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/attention.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/attention_workspace-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {
namespace {

/// Each query's softmax over the key tiles so far: its largest score, and its sum of weights
/// relative to that.
struct RunningSoftmax {
  PerQuery tops;
  PerQuery sums{};

  // Finite, so that a tile which a query cannot see gives weights of 0 and not NaN.
  RunningSoftmax() { tops.fill(std::numeric_limits<float>::lowest()); }

  /// Turns `scores` into weights, and rescales what was summed under a lower top.
  void absorb(const QueryBlock& block, float* scores, KeyRun run, float* out, int64_t head_dim) {
    for (int64_t at = block.first_column(run.first); at < block.columns; at += kLanes) {
      const int64_t keys = block.scored(run, at);
      const Vec old_top = load(&tops[at]);
      Vec top = old_top;
      Vec other_top = old_top;  // from the other end, to halve the chain of dependencies
      for (int64_t low = 0, high = keys - 1; low <= high; ++low, --high) {
        top = hn::Max(top, load(scores + low * kPitch + at));
        other_top = hn::Max(other_top, load(scores + high * kPitch + at));
      }
      top = hn::Max(top, other_top);
      const Vec shrink = power_of_two(old_top - top);
      Vec sum = splat(0);
      for (int64_t key = 0; key < keys; ++key) {
        const Vec weight = power_of_two(load(scores + key * kPitch + at) - top);
        store(weight, scores + key * kPitch + at);
        sum += weight;
      }
      store(top, &tops[at]);
      store(hn::MulAdd(load(&sums[at]), shrink, sum), &sums[at]);
      if (!hn::AllTrue(kFloats, top == old_top)) scale_columns(out + at, head_dim, shrink);
    }
  }

  void normalize(int64_t columns, float* out, int64_t head_dim) const {
    for (int64_t at = 0; at < columns; at += kLanes) {
      scale_columns(out + at, head_dim, splat(1) / load(&sums[at]));
    }
  }

  static void scale_columns(float* out, int64_t rows, Vec factor) {
    for (int64_t row = 0; row < rows; ++row, out += kPitch) store(load(out) * factor, out);
  }
};

void drop_weights(const Attention& args, const QueryBlock& block, KeyRun keys, float* weights) {
  for (int64_t at = 0; at < block.columns; at += kLanes) {
    const Words labels = block.labels(args, at);
    for (int64_t key = 0; key < block.scored(keys, at); ++key) {
      float* cell = weights + key * kPitch + at;
      store(load(cell) * dropout_factor(args.dropping, labels ^ word(keys.first + key)), cell);
    }
  }
}

void run_task(const Tiling& tiling, int64_t task, Workspace& workspace) {
  const Attention& args = tiling.args;
  const float* all_keys = workspace.read_head(args.k, Depth::kDimensions);
  const float* all_values = workspace.read_head(args.v, Depth::kTokens);
  float* queries = workspace.take_tile();
  float* scores = workspace.take_tile();
  float* out = workspace.take_tile();
  tiling.for_blocks(task, [&](const QueryBlock& block) HWY_ATTR {
    workspace.read_block(args.q, block, scores, queries);
    std::fill_n(out, tiling.width * kPitch, 0.0F);
    RunningSoftmax softmax;
    block.for_keys([&](KeyRun keys) HWY_ATTR {
      workspace.score(block, all_keys, keys, queries, scores, args.scale * kLog2E);
      if (args.soft_cap > 0) block.cap(scores, keys, args.soft_cap);
      block.mask(scores, keys);
      softmax.absorb(block, scores, keys, out, args.head_dim);
      if (args.dropping.seeds != nullptr) drop_weights(args, block, keys, scores);
      workspace.add_to_queries(block, all_values, keys, scores, out);
    });
    softmax.normalize(block.columns, out, args.head_dim);
    workspace.write_block(out, scores, block, args.out);
    for (int64_t query = 0; query < block.count; ++query) {
      block.log_sums[query] = softmax.tops[query] + std::log2(softmax.sums[query]);
    }
  });
}

void forward(const Attention& args) {
  const Tiling tiling{args};
  Workspace::run(tiling, /*tiles=*/3, /*heads=*/0,
                 [&](int64_t task, Workspace& workspace)
                     HWY_ATTR { run_task(tiling, task, workspace); });
}

}  // namespace
}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::ops::cpu {

HWY_EXPORT(forward);

void attention(const Attention& args) { HWY_DYNAMIC_DISPATCH(forward)(args); }

}  // namespace ingot::ops::cpu
#endif
