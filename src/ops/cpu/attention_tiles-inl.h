// What attention's forward and backward kernels share: the split into tasks, the copies between
// tensors and fp32 tiles, and the mask.
//
// Score tiles are [keys, queries], with vectors along the queries. A softmax then needs no sum
// across lanes, and keys and values are only ever broadcast, so neither needs a transpose.
#if defined(INGOT_OPS_CPU_ATTENTION_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_OPS_CPU_ATTENTION_TILES_INL_H
#undef INGOT_OPS_CPU_ATTENTION_TILES_INL_H
#else
#define INGOT_OPS_CPU_ATTENTION_TILES_INL_H
#endif

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "base/memory_pool.h"
#include "base/units.h"
#include "ops/cpu/attention.h"
#include "ops/cpu/random-inl.h"
#include "ops/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {

inline constexpr int64_t kQueries = 64;
inline constexpr int64_t kKeys = 96;
/// On the diagonal, each slice of this many queries stops at its own last key.
inline constexpr int64_t kSlice = std::max<int64_t>(2 * kLanes, 16);

/// The distance between a tile's rows: an odd number of cache lines, so that a column of it is
/// spread over all sets of the cache.
constexpr int64_t pitch_for(int64_t floats) { return ((floats + 15) / 16 | 1) * 16; }
inline constexpr int64_t kPitch = pitch_for(kQueries);

/// Neighbouring keys of a row.
struct KeyRun {
  int64_t first;
  int64_t count;
};

using PerQuery = std::array<float, kQueries>;

/// Up to kQueries queries of one head of one row, and the keys that they may see.
struct QueryBlock {
  int64_t head;
  int64_t begin;  // in the row
  int64_t token;  // in the batch
  int64_t count;
  int64_t columns;  // `count` rounded up to whole vectors
  float* log_sums;
  std::array<int32_t, kQueries> first_keys;
  int64_t keys_begin;    // some query sees this key
  int64_t shared_begin;  // every query sees the keys from here to `begin`

  /// Calls `body(keys)` for each tile's worth of the keys that some query sees.
  template <class Body>
  void for_keys(const Body& body) const {
    for (int64_t first = keys_begin; first < begin + count; first += kKeys)
      body(KeyRun{first, std::min(kKeys, begin + count - first)});
  }

  /// How many of `keys` the slice of a column has scores for. The rest of a tile is never read.
  int64_t scored(KeyRun keys, int64_t column) const {
    return std::clamp<int64_t>(begin + round_up(column + 1, kSlice) - keys.first, 0, keys.count);
  }
  /// The first column that has a score for a key.
  int64_t first_column(int64_t key) const {
    return std::max<int64_t>(key - begin, 0) / kSlice * kSlice;
  }
  /// Calls `body(column, columns, keys)` for the rectangles of a tile that have scores.
  template <class Body>
  void for_rectangles(KeyRun keys, const Body& body) const {
    for (int64_t column = first_column(keys.first); column < columns;) {
      const int64_t height = scored(keys, column);
      const int64_t width = height == keys.count ? columns - column : kSlice;
      body(column, width, height);
      column += width;
    }
  }

  /// Replaces each score t by c tanh(t / c), where c is `soft_cap` in the scores' base 2.
  void cap(float* scores, KeyRun keys, float soft_cap) const {
    for (int64_t key = keys.first; key < keys.first + keys.count; ++key, scores += kPitch) {
      for (int64_t at = first_column(key); at < columns; at += kLanes) {
        store(soft_capped(load(scores + at), soft_cap * kLog2E), scores + at);
      }
    }
  }

  /// What dropout knows of the queries from column `at` on. Each key completes it.
  Words labels(const Attention& args, int64_t at) const {
    const Words seed = word(args.dropping.seeds[token / args.length]);
    const Words of_head = scramble(scramble(seed) ^ word(args.dropping.first_column + head));
    return scramble(of_head ^ hn::Iota(kWords, begin + at));
  }

  /// Sets the scores of hidden keys to minus infinity.
  void mask(float* scores, KeyRun keys) const {
    if (keys.first >= shared_begin && keys.first + keys.count <= begin) return;
    const hn::RebindToSigned<Floats> ints;
    const Vec hidden = splat(-std::numeric_limits<float>::infinity());
    for (int64_t key = keys.first; key < keys.first + keys.count; ++key, scores += kPitch) {
      if (key >= shared_begin && key <= begin) continue;
      const auto at_key = hn::Set(ints, static_cast<int32_t>(key));
      for (int64_t at = first_column(key); at < columns; at += kLanes) {
        const auto unseen = hn::Or(
            at_key<hn::LoadU(ints, first_keys.data() + at), at_key> hn::Iota(ints, begin + at));
        store(hn::IfThenElse(hn::RebindMask(kFloats, unseen), hidden, load(scores + at)),
              scores + at);
      }
    }
  }
};

/// A task is a share of the queries that read one K/V head of one row: one of `parts` equal parts
/// of one of `stages`. Tasks are numbered by stage, then head, then part.
struct Tiling {
  const Attention& args;
  int64_t width = round_up(args.head_dim, kLanes);  // of a head in a tile
  int64_t pitch = pitch_for(width);
  int64_t kv_heads = args.k.columns / args.head_dim;
  int64_t group = args.q.columns / args.k.columns;
  int64_t kv_count = args.q.rows / args.length * kv_heads;
  int64_t blocks = ceil_div(args.length, kQueries) * group;  // per K/V head
  int64_t parts = choose_parts();
  /// Cores are seldom equally fast. Where tasks would be few and long, the early queries form small
  /// later stages, for whichever threads come free first.
  int64_t stages = kv_count * parts < 8 * thread_count() && blocks >= 16 * parts ? 3 : 1;

  /// The fewest that keep the threads busy nine tenths of the time.
  int64_t choose_parts() const {
    int64_t count = 1;
    while (count < blocks &&
           10 * kv_count * count < 9 * round_up(kv_count * count, thread_count())) {
      ++count;
    }
    return count;
  }

  bool shares_heads() const { return stages * parts > 1; }
  int64_t stage_tasks() const { return kv_count * parts; }
  int64_t tasks() const { return stages * stage_tasks(); }
  int64_t first_token(int64_t task) const {
    return task % stage_tasks() / parts / kv_heads * args.length;
  }
  int64_t kv_head(int64_t task) const { return task / parts % kv_heads; }
  int64_t head_floats() const { return args.length * pitch; }

  /// Stages go from the last blocks to the first, and have about 80%, 14% and 6% of the work.
  int64_t stage_end(int64_t stage) const {
    constexpr std::array<int64_t, 3> kPercent{100, 45, 25};
    return stage < stages ? blocks * kPercent[stage] / 100 : 0;
  }

  /// The task reads no later key.
  int64_t keys_end(int64_t task) const {
    return std::min(args.length, ceil_div(stage_end(task / stage_tasks()), group) * kQueries);
  }

  /// Later blocks cost more, so they are dealt to the parts back and forth.
  template <class Body>
  void for_blocks(int64_t task, const Body& body) const {
    const int64_t end = stage_end(task / stage_tasks());
    int64_t seat = task % parts;
    for (int64_t first = stage_end(task / stage_tasks() + 1); first + seat < end; first += parts) {
      body(block(task, first + seat));
      seat = parts - 1 - seat;
    }
  }

  QueryBlock block(int64_t task, int64_t index) const {
    QueryBlock block{.head = kv_head(task) * group + index % group,
                     .begin = index / group * kQueries};
    block.token = first_token(task) + block.begin;
    block.count = std::min(kQueries, args.length - block.begin);
    block.columns = round_up(block.count, kLanes);
    block.log_sums = args.log_sums + first_token(task) * kv_heads * group +
                     block.head * args.length + block.begin;
    for (int64_t lane = 0; lane < kQueries; ++lane) {
      const int64_t query = std::min(lane, block.count - 1);
      int64_t behind = std::min<int64_t>(args.positions[block.token + query], block.begin + query);
      if (args.window > 0) behind = std::min(behind, args.window - 1);
      block.first_keys[lane] = static_cast<int32_t>(block.begin + query - behind);
    }
    const auto [earliest, latest] = std::ranges::minmax(block.first_keys);
    block.keys_begin = earliest;
    block.shared_begin = latest;
    return block;
  }

  /// tile [count, width] = factor * one head of `count` tokens, padded with zeros.
  void read(const Matrix& from, int64_t token, int64_t count, int64_t head, float* tile,
            float factor = 1) const {
    with_element(from.type, [&]<class T>(T /*element*/) HWY_ATTR {
      for (int64_t row = 0; row < count; ++row) {
        const T* in = from.row<T>(token + row) + head * args.head_dim;
        float* out = tile + row * pitch;
        for_vectors(args.head_dim, [&](int64_t at, auto lanes) HWY_ATTR {
          store(load(in + at, lanes) * splat(factor), out + at);
        });
      }
    });
  }

  /// The inverse of `read`.
  void write(const float* tile, const Matrix& to, int64_t token, int64_t count, int64_t head,
             float factor = 1) const {
    with_element(to.type, [&]<class T>(T /*element*/) HWY_ATTR {
      for (int64_t row = 0; row < count; ++row) {
        const float* in = tile + row * pitch;
        T* out = to.row<T>(token + row) + head * args.head_dim;
        for_vectors(args.head_dim, [&](int64_t at, auto lanes) HWY_ATTR {
          store(load(in + at) * splat(factor), out + at, lanes);
        });
      }
    });
  }

  /// Reads a block as `rows` [kQueries, width] and as `transposed` [width, kQueries].
  void read_block(const Matrix& from, const QueryBlock& block, float* rows, float* transposed,
                  float factor = 1) const {
    read(from, block.token, block.count, block.head, rows, factor);
    std::fill(rows + block.count * pitch, rows + block.columns * pitch, 0.0F);
    transpose(rows, pitch, transposed, kPitch, block.columns, width);
  }

  /// The way back, through `rows`.
  void write_block(const float* transposed, float* rows, const QueryBlock& block, const Matrix& to,
                   float factor = 1) const {
    transpose(transposed, kPitch, rows, pitch, width, block.columns);
    write(rows, to, block.token, block.count, block.head, factor);
  }

  // In these, `heads` is [T, width] from the row's first key on.

  /// out [keys, kQueries] = heads · transposed [width, kQueries]
  void score(const QueryBlock& block, const float* heads, KeyRun keys, const float* transposed,
             float* out) const {
    block.for_rectangles(keys, [&](int64_t column, int64_t columns, int64_t count) HWY_ATTR {
      multiply({count, columns, args.head_dim, heads + keys.first * pitch, pitch, 1,
                transposed + column, kPitch, out + column, kPitch});
    });
  }

  /// transposed [width, kQueries] += headsᵀ · weights [keys, kQueries]
  void add_to_queries(const QueryBlock& block, const float* heads, KeyRun keys,
                      const float* weights, float* transposed) const {
    block.for_rectangles(keys, [&](int64_t column, int64_t columns, int64_t count) HWY_ATTR {
      multiply({args.head_dim, columns, count, heads + keys.first * pitch, 1, pitch,
                weights + column, kPitch, transposed + column, kPitch, true});
    });
  }

  /// heads += weights [keys, kQueries] · rows [kQueries, width]
  void add_to_keys(const QueryBlock& block, const float* weights, KeyRun keys, const float* rows,
                   float* heads) const {
    for (int64_t key = 0, end = 0; key < keys.count; key = end) {
      const int64_t column = block.first_column(keys.first + key);
      end = block.scored(keys, column);
      multiply({end - key, width, block.count - column, weights + key * kPitch + column, kPitch, 1,
                rows + column * pitch, pitch, heads + (keys.first + key) * pitch, pitch, true});
    }
  }
};

/// One task's working memory: its keys and values, and the tiles that it asks for.
class Workspace {
 public:
  Workspace(const Tiling& tiling, int64_t task, float* memory)
      : tile_floats_(tile_floats(tiling)),
        head_floats_(tiling.head_floats()),
        keys_(memory),
        values_(keys_ + tiling.head_floats()),
        next_(values_ + tiling.head_floats()) {
    const Attention& args = tiling.args;
    tiling.read(args.k, tiling.first_token(task), tiling.keys_end(task), tiling.kv_head(task),
                keys_);
    tiling.read(args.v, tiling.first_token(task), tiling.keys_end(task), tiling.kv_head(task),
                values_);
  }

  /// Runs `body(task, workspace)` for every task, with room for that many tiles and further heads.
  template <class Body>
  static void run(const Tiling& tiling, int64_t tiles, int64_t heads, const Body& body) {
    const int64_t floats = (2 + heads) * tiling.head_floats() + tiles * tile_floats(tiling);
    const PoolBuffer<float> memory(thread_count() * floats);
    const auto hand_out = tiling.stages > 1 ? parallel_tasks : parallel_tasks_by_range;
    hand_out(tiling.tasks(), [&](int64_t task, int thread) HWY_ATTR {
      Workspace workspace(tiling, task, memory.data() + thread * floats);
      body(task, workspace);
    });
  }

  const float* keys() const { return keys_; }
  const float* values() const { return values_; }
  /// Room for all keys of one head.
  float* take_head() { return (next_ += head_floats_) - head_floats_; }
  float* take_tile() { return (next_ += tile_floats_) - tile_floats_; }

 private:
  static int64_t tile_floats(const Tiling& tiling) {
    return std::max(kKeys, tiling.pitch) * kPitch;
  }

  int64_t tile_floats_;
  int64_t head_floats_;
  float* keys_;
  float* values_;
  float* next_;
};

}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
