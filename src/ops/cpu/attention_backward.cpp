#include "ops/cpu/attention.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/attention_backward.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/attention_workspace-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {
namespace {

/// Each query's output times that output's gradient.
PerQuery output_dots(const Attention& args, const Matrix& out_grad, const QueryBlock& block) {
  PerQuery dots{};
  with_element(out_grad.type, [&]<class T>(T /*element*/) HWY_ATTR {
    for (int64_t query = 0; query < block.count; ++query) {
      const T* out = args.out.row<T>(block.token + query) + block.head * args.head_dim;
      const T* grad = out_grad.row<T>(block.token + query) + block.head * args.head_dim;
      Vec sum = splat(0);
      for_vectors(args.head_dim, [&](int64_t at, auto lanes) HWY_ATTR {
        sum = hn::MulAdd(load(out + at, lanes), load(grad + at, lanes), sum);
      });
      dots[query] = sum_lanes(sum);
    }
  });
  return dots;
}

/// Turns scores into probabilities after dropout, and their gradients into those of the scores
/// before the cap.
void softmax_backward(const Attention& args, const QueryBlock& block, const PerQuery& dots,
                      KeyRun keys, float* scores, float* grads) {
  const Dropping dropping = args.dropping;
  const float cap = args.soft_cap * kLog2E;
  for (int64_t at = block.first_column(keys.first); at < block.columns; at += kLanes) {
    const int64_t count = block.scored(keys, at);
    const Vec log_sum = load(block.log_sums + at, std::min(kLanes, block.count - at));
    const Vec dot = load(&dots[at]);
    const Words labels = dropping.seeds == nullptr ? word(0) : block.labels(args, at);
    for (int64_t key = 0; key < count; ++key) {
      const int64_t cell = key * kPitch + at;
      const Vec score = load(scores + cell);
      const Vec probability = power_of_two(score - log_sum);
      const Vec kept = dropping.seeds == nullptr
                           ? splat(1)
                           : dropout_factor(dropping, labels ^ word(keys.first + key));
      Vec grad = probability * hn::MulSub(load(grads + cell), kept, dot);
      if (cap > 0) grad *= soft_cap_slope(score, cap);
      store(probability * kept, scores + cell);
      store(grad, grads + cell);
    }
  }
}

/// Writes the task's query gradients, and its share of the key and value gradients.
void run_task(const Tiling& tiling, const AttentionGrads& grads, int64_t task, Workspace& workspace,
              float* key_grads, float* value_grads) {
  const Attention& args = tiling.args;
  const float* keys_to_score = workspace.read_head(args.k, Depth::kDimensions);
  const float* keys_to_add =
      workspace.in_pairs() ? workspace.read_head(args.k, Depth::kTokens) : keys_to_score;
  const float* values = workspace.read_head(args.v, Depth::kDimensions);
  float* query_rows = workspace.take_tile();
  float* queries = workspace.take_tile();
  float* out_grad_rows = workspace.take_tile();
  float* out_grads = workspace.take_tile();
  float* query_grads = workspace.take_tile();
  float* scores = workspace.take_tile();
  float* score_grads = workspace.take_tile();
  std::fill_n(key_grads, tiling.keys_end(task) * tiling.pitch, 0.0F);
  std::fill_n(value_grads, tiling.keys_end(task) * tiling.pitch, 0.0F);
  tiling.for_blocks(task, [&](const QueryBlock& block) HWY_ATTR {
    workspace.read_block_twice(args.q, block, query_rows, queries);
    workspace.read_block_twice(grads.out, block, out_grad_rows, out_grads);
    const PerQuery dots = output_dots(args, grads.out, block);
    std::fill_n(query_grads, tiling.width * kPitch, 0.0F);
    block.for_keys([&](KeyRun keys) HWY_ATTR {
      workspace.score(block, keys_to_score, keys, queries, scores, args.scale * kLog2E);
      if (args.soft_cap > 0) block.cap(scores, keys, args.soft_cap);
      block.mask(scores, keys);
      workspace.score(block, values, keys, out_grads, score_grads);
      softmax_backward(args, block, dots, keys, scores, score_grads);
      workspace.add_to_queries(block, keys_to_add, keys, score_grads, query_grads);
      workspace.add_to_keys(block, score_grads, keys, query_rows, key_grads);
      workspace.add_to_keys(block, scores, keys, out_grad_rows, value_grads);
    });
    workspace.write_block(query_grads, scores, block, grads.q, args.scale);
  });
}

/// Sums the tasks' `shares` of each K/V head in a fixed order, and writes them times `factor`.
void write_sums(const Tiling& tiling, float* shares, const Matrix& to, float factor) {
  const int64_t length = tiling.args.length;
  const int64_t pieces = ceil_div(length, kQueries);
  const auto write_piece = [&](int64_t task, int64_t first) HWY_ATTR {
    const int64_t count = std::min(kQueries, length - first);
    float* sum = shares + task * tiling.head_floats() + first * tiling.pitch;
    for (int64_t index = 1; index < tiling.stages * tiling.parts; ++index) {
      const int64_t offset = index / tiling.parts * tiling.stage_tasks() + index % tiling.parts;
      if (first >= tiling.keys_end(task + offset)) break;
      const float* share = sum + offset * tiling.head_floats();
      for (int64_t at = 0; at < count * tiling.pitch; at += kLanes) {
        store(load(sum + at) + load(share + at), sum + at);
      }
    }
    tiling.write(sum, to, tiling.first_token(task) + first, count, tiling.kv_head(task), factor);
  };
  parallel_ranges(tiling.kv_count * pieces, kQueries * tiling.width,
                  [&](int64_t begin, int64_t end) HWY_ATTR {
                    for (int64_t piece = begin; piece < end; ++piece) {
                      write_piece(piece / pieces * tiling.parts, piece % pieces * kQueries);
                    }
                  });
}

void backward(const Attention& args, const AttentionGrads& grads) {
  const Tiling tiling{args};
  constexpr int64_t kTiles = 7;
  if (!tiling.shares_heads()) {
    Workspace::run(tiling, kTiles, /*heads=*/2, [&](int64_t task, Workspace& workspace) HWY_ATTR {
      float* key_grads = workspace.take_head();
      float* value_grads = workspace.take_head();
      run_task(tiling, grads, task, workspace, key_grads, value_grads);
      const int64_t token = tiling.first_token(task);
      tiling.write(key_grads, grads.k, token, args.length, tiling.kv_head(task), args.scale);
      tiling.write(value_grads, grads.v, token, args.length, tiling.kv_head(task));
    });
    return;
  }
  const PoolBuffer<float> key_shares(tiling.tasks() * tiling.head_floats());
  const PoolBuffer<float> value_shares(tiling.tasks() * tiling.head_floats());
  Workspace::run(tiling, kTiles, /*heads=*/0, [&](int64_t task, Workspace& workspace) HWY_ATTR {
    const int64_t offset = task * tiling.head_floats();
    run_task(tiling, grads, task, workspace, key_shares.data() + offset,
             value_shares.data() + offset);
  });
  write_sums(tiling, key_shares.data(), grads.k, args.scale);
  write_sums(tiling, value_shares.data(), grads.v, 1);
}

}  // namespace
}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::ops::cpu {

HWY_EXPORT(backward);

void attention_backward(const Attention& args, const AttentionGrads& grads) {
  HWY_DYNAMIC_DISPATCH(backward)(args, grads);
}

int64_t attention_scratch_bytes(int64_t length, int64_t head_dim, int64_t kv_count,
                                int64_t threads) {
  // A thread copies a head's keys and values. It sums their gradients too, unless tasks share
  // heads: then each task does, and the later stages reach 0.7 of the keys between them.
  const int64_t sums = kv_count < 8 * threads ? round_up(kv_count, threads) * 17 / 10 : threads;
  return 2 * (threads + sums) * length * (head_dim + 16) * int64_t{sizeof(float)};
}

}  // namespace ingot::ops::cpu
#endif
