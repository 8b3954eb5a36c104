// The working memory of one task of attention, and the products on it.
//
// Where the processor multiplies pairs of bf16, so do these products. Inputs then go in as they
// are, and probabilities and their gradients are rounded, as in flash attention. All sums are fp32.
#if defined(INGOT_OPS_CPU_ATTENTION_WORKSPACE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_OPS_CPU_ATTENTION_WORKSPACE_INL_H
#undef INGOT_OPS_CPU_ATTENTION_WORKSPACE_INL_H
#else
#define INGOT_OPS_CPU_ATTENTION_WORKSPACE_INL_H
#endif

#include "base/memory_pool.h"
#include "ops/cpu/attention_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {

/// What a product sums over. Pairs lie along that; in fp32 both have one layout.
enum class Depth { kDimensions, kTokens };

class Workspace {
 public:
  Workspace(const Tiling& tiling, int64_t task, float* memory)
      : tiling_(tiling), task_(task), rounded_(memory), next_(memory + tile_floats(tiling)) {}

  /// Runs `body(task, workspace)` for every task, with room for its keys and values, that many
  /// tiles and that many further heads.
  template <class Body>
  static void run(const Tiling& tiling, int64_t tiles, int64_t heads, const Body& body) {
    const int64_t floats = (2 + heads) * tiling.head_floats() + (1 + tiles) * tile_floats(tiling);
    const PoolBuffer<float> memory(thread_count() * floats);
    const auto hand_out = tiling.stages > 1 ? parallel_tasks : parallel_tasks_by_range;
    hand_out(tiling.tasks(), [&](int64_t task, int thread) HWY_ATTR {
      Workspace workspace(tiling, task, memory.data() + thread * floats);
      body(task, workspace);
    });
  }

  bool in_pairs() const { return kMultipliesPairs && tiling_.args.q.type == Type::kBf16; }

  /// Room for all keys of one head.
  float* take_head() { return take(tiling_.head_floats()); }
  float* take_tile() { return take(tile_floats(tiling_)); }

  /// The task's keys or values, from the row's first on. In pairs they take half a head's room.
  const float* read_head(const Matrix& from, Depth depth) {
    float* head = take(words(tiling_.head_floats()));
    read(from, tiling_.first_token(task_), tiling_.keys_end(task_), tiling_.kv_head(task_), depth,
         head);
    return head;
  }

  /// Reads a block as `transposed` [width, kQueries], by way of the tile `rows`.
  void read_block(const Matrix& from, const QueryBlock& block, float* rows,
                  float* transposed) const {
    const int64_t pitch = words(tiling_.pitch);
    read(from, block.token, block.count, block.head, Depth::kDimensions, rows);
    std::fill(rows + block.count * pitch, rows + block.columns * pitch, 0.0F);
    transpose(rows, pitch, transposed, kPitch, block.columns, words(tiling_.width));
  }

  /// The same, and leaves it in `rows` [kQueries, width] too.
  void read_block_twice(const Matrix& from, const QueryBlock& block, float* rows,
                        float* transposed) const {
    read_block(from, block, rows, transposed);
    if (in_pairs()) read(from, block.token, block.count, block.head, Depth::kTokens, rows);
  }

  /// Writes the sums `transposed` [width, kQueries], by way of the tile `rows`.
  void write_block(const float* transposed, float* rows, const QueryBlock& block, const Matrix& to,
                   float factor = 1) const {
    transpose(transposed, kPitch, rows, tiling_.pitch, tiling_.width, block.columns);
    tiling_.write(rows, to, block.token, block.count, block.head, factor);
  }

  /// out [keys, kQueries] = factor * heads · transposed [width, kQueries]
  void score(const QueryBlock& block, const float* heads, KeyRun keys, const float* transposed,
             float* out, float factor = 1) const {
    const int64_t pitch = words(tiling_.pitch);
    block.for_rectangles(keys, [&](int64_t column, int64_t columns, int64_t count) HWY_ATTR {
      multiply({count, columns, words(tiling_.args.head_dim), heads + keys.first * pitch, pitch, 1,
                transposed + column, kPitch, out + column, kPitch, false, in_pairs(), factor});
    });
  }

  /// transposed [width, kQueries] += headsᵀ · weights [keys, kQueries]
  void add_to_queries(const QueryBlock& block, const float* heads, KeyRun keys,
                      const float* weights, float* transposed) const {
    const int64_t pitch = tiling_.pitch;
    block.for_rectangles(keys, [&](int64_t column, int64_t columns, int64_t count) HWY_ATTR {
      multiply({tiling_.args.head_dim, columns, words(count), heads + words(keys.first) * pitch, 1,
                pitch, pair_keys(weights + column, count, columns), kPitch, transposed + column,
                kPitch, true, in_pairs()});
    });
  }

  /// sums [T, width] += weights [keys, kQueries] · rows [kQueries, width]
  void add_to_keys(const QueryBlock& block, const float* weights, KeyRun keys, const float* rows,
                   float* sums) const {
    const int64_t pitch = tiling_.pitch;
    for (int64_t key = 0, end = 0; key < keys.count; key = end) {
      const int64_t column = block.first_column(keys.first + key);
      end = block.scored(keys, column);
      multiply({end - key, tiling_.width, words(block.count - column),
                pair_queries(weights + key * kPitch + column, end - key, block.columns - column),
                kPitch, 1, rows + words(column) * pitch, pitch, sums + (keys.first + key) * pitch,
                pitch, true, in_pairs()});
    }
  }

 private:
  static int64_t tile_floats(const Tiling& tiling) {
    return std::max(kKeys, tiling.pitch) * kPitch;
  }

  int64_t words(int64_t values) const { return in_pairs() ? (values + 1) / 2 : values; }
  float* take(int64_t floats) { return (next_ += floats) - floats; }

  /// One head of `count` tokens as [count, width], padded with zeros. Pairs halve the depth.
  void read(const Matrix& from, int64_t token, int64_t count, int64_t head, Depth depth,
            float* tile) const {
    if (!in_pairs()) return tiling_.read(from, token, count, head, tile);
    const int64_t size = tiling_.args.head_dim;
    const auto row = [&](int64_t index) { return from.row<Bf16>(token + index) + head * size; };
    if (depth == Depth::kDimensions) {
      for (int64_t index = 0; index < count; ++index, tile += tiling_.pitch / 2) {
        for (int64_t at = 0; at < size; at += 2 * kLanes) {
          store(hn::BitCast(kFloats, hn::LoadN(kPairs, row(index) + at, size - at)), tile + at / 2,
                (tiling_.width - at) / 2);
        }
      }
      return;
    }
    for (int64_t index = 0; index < count; index += 2, tile += tiling_.pitch) {
      for_vectors(size, [&](int64_t at, auto lanes) HWY_ATTR {
        const Vec second = index + 1 < count ? load(row(index + 1) + at, lanes) : splat(0);
        store(paired(kFloats, load(row(index) + at, lanes), second), tile + at);
      });
    }
  }

  // These two return `weights` [keys, columns] as a factor, which lasts until the next call.

  const float* pair_keys(const float* weights, int64_t keys, int64_t columns) const {
    if (!in_pairs()) return weights;
    float* to = rounded_;
    for (int64_t key = 0; key < keys; key += 2, weights += 2 * kPitch, to += kPitch) {
      for (int64_t at = 0; at < columns; at += kLanes) {
        const Vec second = key + 1 < keys ? load(weights + kPitch + at) : splat(0);
        store(round_lanes(load(weights + at), second), to + at);
      }
    }
    return rounded_;
  }

  const float* pair_queries(const float* weights, int64_t keys, int64_t columns) const {
    if (!in_pairs()) return weights;
    float* to = rounded_;
    for (int64_t key = 0; key < keys; ++key, weights += kPitch, to += kPitch) {
      for (int64_t at = 0; at < columns; at += 2 * kLanes) {
        const Vec high = at + kLanes < columns ? load(weights + at + kLanes) : splat(0);
        store(round_neighbours(load(weights + at), high), to + at / 2);
      }
    }
    return rounded_;
  }

  const Tiling& tiling_;
  int64_t task_;
  float* rounded_;
  float* next_;
};

}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
