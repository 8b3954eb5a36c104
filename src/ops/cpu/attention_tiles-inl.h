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
  int64_t keys_begin;    // even, for keys that go in pairs; no query sees an earlier one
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
  int64_t head_floats() const { return round_up(args.length, 2) * pitch; }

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
    block.keys_begin = earliest / 2 * 2;
    block.shared_begin = latest;
    return block;
  }

  /// tile [count, width] = one head of `count` tokens, padded with zeros.
  void read(const Matrix& from, int64_t token, int64_t count, int64_t head, float* tile) const {
    with_element(from.type, [&]<class T>(T /*element*/) HWY_ATTR {
      for (int64_t row = 0; row < count; ++row) {
        const T* in = from.row<T>(token + row) + head * args.head_dim;
        float* out = tile + row * pitch;
        for_vectors(args.head_dim, [&](int64_t at, auto lanes)
                                       HWY_ATTR { store(load(in + at, lanes), out + at); });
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
};

}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
