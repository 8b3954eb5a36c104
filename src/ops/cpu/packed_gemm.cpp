// A block of b is packed into panels that stay in the second-level cache. A few rows of a at a time
// sweep across those from the first level, while the next rows are prefetched.
#include "ops/cpu/packed_gemm.h"

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <utility>

#include "base/memory_pool.h"
#include "base/units.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/packed_gemm.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::ops::cpu::HWY_NAMESPACE {
namespace {

// Depths and sizes are in words: an fp32, or a pair of bf16.
constexpr int64_t kPanel = kBlockVectors * kLanes;
constexpr int64_t kLine = 16;
constexpr int64_t kDepth = 384;
/// Half of the second-level cache, which processors with AVX-512 have twice as much of.
constexpr int64_t kRightFloats = kLanes == 16 ? 131072 : 65536;
/// A transposed a is packed this many rows at a time, so that whole cache lines are read.
constexpr int64_t kTurnedRows = (kLanes == 16 ? 16 : 8) * kBlockRows;
/// From one packed strip of those to the next. The last store of a strip overhangs it.
constexpr int64_t kStripFloats = kBlockRows * kDepth + kLine;
constexpr int64_t kRoomFloats = kRightFloats + kTurnedRows / kBlockRows * kStripFloats;

float* floats(const Strided& matrix, int64_t row = 0, int64_t column = 0) {
  return matrix.at<float>(row, column);
}

bool in_pairs(const Strided& matrix) { return kMultipliesPairs && matrix.type == Type::kBf16; }
int64_t per_word(const Strided& matrix) { return in_pairs(matrix) ? 2 : 1; }

/// Adjacent columns of bf16, seen as half as many of fp32.
Strided as_words(const Strided& x) {
  return {x.data, Type::kFp32, x.rows, x.columns / per_word(x), x.row_stride / per_word(x), 1};
}

/// The words of adjacent columns, from one row of fp32 or two of bf16.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_words(Tag tag, const Strided& x, int64_t word, int64_t column) {
  if (!in_pairs(x)) return hn::LoadU(tag, floats(x, word) + column);
  return load_paired(tag, x.at<Bf16>(2 * word, 0) + column, x.at<Bf16>(2 * word + 1, 0) + column);
}

/// The same for `count` columns, and zeros after them.
HWY_INLINE Vec load_words(const Strided& x, int64_t word, int64_t column, int64_t count) {
  if (!in_pairs(x)) return load(floats(x, word) + column, count);
  return paired(kFloats, load(x.at<Bf16>(2 * word, column), count),
                load(x.at<Bf16>(2 * word + 1, column), count));
}

/// Asks for a block's cache lines in equal portions.
class Prefetcher {
 public:
  Prefetcher(const Strided& block, int64_t turns)
      : lines_(as_words(block.column_stride == 1 ? block : block.transposed())),
        row_(floats(lines_)),
        width_(lines_.columns + kLine - 1),
        portion_(std::min(ceil_div(lines_.rows * ceil_div(width_, kLine), turns), kPanel)) {}

  HWY_INLINE void take_turn() {
    for (int64_t left = portion_; left > 0 && lines_.rows > 0; --left) {
      __builtin_prefetch(row_ + std::min(at_, lines_.columns - 1), /*write=*/0, /*locality=*/2);
      at_ += kLine;
      if (at_ < width_) continue;
      at_ = 0;
      row_ += lines_.row_stride;
      --lines_.rows;
    }
  }

 private:
  Strided lines_;
  const float* row_;
  int64_t width_;  // with room for a row that starts within a line
  int64_t portion_;
  int64_t at_ = 0;
};

/// Into panels [depth, kPanel]. The last vector of a row is filled up with zeros.
void pack_right(const Strided b, float* to) {
  const int64_t depth = b.rows / per_word(b);
  const int64_t whole = b.columns / kLanes * kLanes;
  const auto place = [&](int64_t word, int64_t column) {
    return to + column / kPanel * kPanel * depth + word * kPanel + column % kPanel;
  };
  if (b.column_stride == 1) {
    for (int64_t first = 0; first < depth; first += 4) {
      const int64_t end = std::min(first + 4, depth);
      for (int64_t column = 0; column < whole; column += kLanes) {
        for (int64_t word = first; word < end; ++word)
          store(load_words(kFloats, b, word, column), place(word, column));
      }
      for (int64_t word = first; whole < b.columns && word < end; ++word)
        store(load_words(b, word, whole, b.columns - whole), place(word, whole));
    }
    return;
  }
  const Strided lines = as_words(b.transposed());
  const int64_t fours = depth / 4 * 4;
  for (int64_t column = 0; column < whole; column += kLanes) {
    for (int64_t word = 0; word < fours; word += 4)
      transpose_strip(floats(lines, column) + word, lines.row_stride, place(word, column), kPanel);
  }
  for (int64_t word = 0; word < depth; ++word) {
    for (int64_t column = word < fours ? whole : 0; column < round_up(b.columns, kLanes); ++column)
      *place(word, column) = column < b.columns ? *floats(lines, column, word) : 0;
  }
}

/// From [depth, rows] with adjacent rows into strips [depth, kBlockRows].
void pack_left(const Strided turned, float* to) {
  const hn::CappedTag<float, 8> some;
  constexpr int64_t kSome = hn::MaxLanes(some);
  for (int64_t word = 0; word < turned.rows / per_word(turned); ++word, to += kBlockRows) {
    float* strip = to;
    for (int64_t row = 0; row < turned.columns; row += kBlockRows, strip += kStripFloats) {
      if (row + 8 <= turned.columns) {
        for (int64_t at = 0; at < kBlockRows; at += kSome)
          hn::StoreU(load_words(some, turned, word, row + at), some, strip + at);
        continue;
      }
      const int64_t count = std::min(kBlockRows, turned.columns - row);
      for (int64_t at = 0; at < count; at += kLanes)
        store(load_words(turned, word, row + at, std::min(kLanes, count - at)), strip + at);
    }
  }
}

/// For a part of the result that is bf16, or has fewer columns than its panel.
void multiply_aside(TileProduct tile, const Strided out) {
  alignas(64) float sums[kBlockRows * kPanel];
  tile.columns = round_up(out.columns, kLanes);
  tile.c = sums;
  tile.c_stride = kPanel;
  const bool accumulate = std::exchange(tile.accumulate, false);
  multiply(tile);
  with_element(out.type, [&]<class T>(T /*element*/) HWY_ATTR {
    for (int64_t row = 0; row < out.rows; ++row) {
      T* to = out.at<T>(row, 0);
      for_vectors(out.columns, [&](int64_t at, auto lanes) HWY_ATTR {
        const Vec sum = load(sums + row * kPanel + at);
        store(accumulate ? sum + load(to + at, lanes) : sum, to + at, lanes);
      });
    }
  });
}

/// Asks for the cache lines of a tile, but for those that it shares with the tile to its left.
HWY_INLINE void prefetch_to_write(const Strided& tile) {
  const Strided words = as_words(tile);
  for (int64_t row = 0; row < words.rows; ++row) {
    for (int64_t at = words.columns - 1; at >= 0; at -= kLine)
      __builtin_prefetch(floats(words, row) + at, /*write=*/1);
  }
}

/// out = a b or out += a b, where `right` is a packed b.
void sweep(const Strided& out, const Strided& a, const float* right, bool accumulate, float* left) {
  const bool turned = a.column_stride != 1;
  const int64_t height = turned ? kTurnedRows : kBlockRows;
  const int64_t turns = ceil_div(out.columns, kPanel) * height / kBlockRows;
  TileProduct tile{.columns = kPanel,
                   .depth = a.columns / per_word(a),
                   .a_row_stride = turned ? 1 : a.row_stride / per_word(a),
                   .a_depth_stride = turned ? kBlockRows : 1,
                   .b_stride = kPanel,
                   .c_stride = out.row_stride,
                   .accumulate = accumulate,
                   .in_pairs = in_pairs(a)};
  for (int64_t first = 0; first < a.rows; first += height) {
    const Strided rows = a.block(first, 0, height, a.columns);
    if (turned) pack_left(rows.transposed(), left);
    Prefetcher next(a.block(first + rows.rows, 0, height, a.columns), turns);
    for (int64_t row = 0; row < rows.rows; row += kBlockRows) {
      tile.rows = std::min(kBlockRows, rows.rows - row);
      tile.a = turned ? left + row / kBlockRows * kStripFloats : floats(rows);
      for (int64_t column = 0; column < out.columns; column += kPanel) {
        next.take_turn();
        tile.b = right + column * tile.depth;
        const Strided part = out.block(first + row, column, tile.rows, kPanel);
        prefetch_to_write(part);
        if (in_pairs(out) || part.columns < kPanel) {
          multiply_aside(tile, part);
          continue;
        }
        tile.c = floats(part);
        multiply_columns<kBlockVectors>(tile, 0);
      }
    }
  }
}

/// The size of the fewest equal pieces that are at most `most`, which `grain` divides.
int64_t even_piece(int64_t size, int64_t most, int64_t grain) {
  return round_up(ceil_div(size, ceil_div(size, most)), grain);
}

void multiply_alone(const Strided& out, const Strided& a, const Strided& b, bool accumulate) {
  // Memory that the threads took turns with would travel between their caches.
  thread_local const auto memory = hwy::AllocateAligned<float>(kRoomFloats);
  float* room = memory.get();
  const int64_t words = even_piece(b.rows / per_word(b), kDepth, kLine);
  const int64_t depth = words * per_word(b);
  const int64_t width = even_piece(b.columns, kRightFloats / words / kPanel * kPanel, kPanel);
  for (int64_t column = 0; column < b.columns; column += width) {
    for (int64_t first = 0; first < b.rows; first += depth) {
      pack_right(b.block(first, column, depth, width), room);
      sweep(out.block(0, column, out.rows, width), a.block(0, first, a.rows, depth), room,
            accumulate || first > 0, room + kRightFloats);
    }
  }
}

/// The size of one thread's part of a product.
struct Part {
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

/// By the time of a part in multiply-adds, with what packing, summing and waiting cost in those.
/// The kernels around a product give each thread a range of tokens, and a part pays for reaching
/// into those of another. Tokens are the rows of `a`, or its columns if it is transposed.
Part choose_part(const Strided& a, const Strided& b, int64_t threads) {
  constexpr int64_t kPacking = 16;
  constexpr int64_t kReaching = 8;
  constexpr int64_t kSumming = 32;
  constexpr int64_t kBarrier = 100'000;
  constexpr int64_t kMostPartialSums = 1 << 19;  // for each thread
  const auto cost = [&](const Part& part) {
    const int64_t area = part.rows * part.columns;
    const int64_t inputs = part.depth * (part.rows + part.columns);
    const bool cuts_depth = part.depth < b.rows;
    const bool cuts_columns = part.columns < b.columns;
    const bool cuts_area = cuts_columns || part.rows < a.rows;
    const int64_t reach = a.column_stride == 1
                              ? (cuts_columns || cuts_depth ? area + part.rows * part.depth : 0)
                              : (cuts_area ? inputs : 0);
    return part.depth * area + kPacking * inputs + kReaching * reach + (cuts_area ? kBarrier : 0) +
           (cuts_depth ? 2 * kBarrier + kSumming * area : 0);
  };
  Part best{round_up(a.rows, kBlockRows), round_up(b.columns, kPanel), b.rows};
  for (int64_t down = threads; down > 0; --down) {
    for (int64_t across = 1; down * across <= threads; ++across) {
      for (const int64_t layers : {int64_t{1}, threads / (down * across)}) {
        const Part part{round_up(ceil_div(a.rows, down), kBlockRows),
                        round_up(ceil_div(b.columns, across), kPanel),
                        round_up(ceil_div(b.rows, layers), per_word(b))};
        const bool fits = layers == 1 || part.rows * part.columns <= kMostPartialSums;
        if (fits && cost(part) < cost(best)) best = part;
      }
    }
  }
  return best;
}

/// out = or += the sum of dense matrices of its size, in their order.
void sum_layers(const Strided& out, const float* layers, int64_t count, bool accumulate) {
  const Matrix rows{out.data, out.type, out.rows, out.columns, out.row_stride};
  for_rows(rows, [&]<class T>(int64_t row, T /*element*/) HWY_ATTR {
    T* to = rows.row<T>(row);
    for_vectors(out.columns, [&](int64_t at, auto lanes) HWY_ATTR {
      Vec sum = accumulate ? load(to + at, lanes) : splat(0);
      for (int64_t layer = 0; layer < count; ++layer)
        sum += load(layers + (layer * out.rows + row) * out.columns + at, lanes);
      store(sum, to + at, lanes);
    });
  });
}

/// Whether the depth of x [lines, depth] makes pairs, which are whole words if they are adjacent.
bool makes_pairs(const Strided& x) {
  const bool has_words = x.row_stride % 2 == 0 && hwy::IsAligned(x.data, sizeof(float));
  return kMultipliesPairs && x.columns % 2 == 0 && (x.column_stride != 1 || has_words);
}

bool multiply_in_parts(const Strided& out, const Strided& a, const Strided& b, bool accumulate) {
  if (a.type == Type::kBf16 && !(makes_pairs(a) && makes_pairs(b.transposed()))) return false;
  const Part part = choose_part(a, b, free_threads());
  const int64_t across = ceil_div(out.columns, part.columns);
  const int64_t in_layer = ceil_div(out.rows, part.rows) * across;
  const int64_t layers = ceil_div(b.rows, part.depth);
  // The first layer goes straight into the result, unless that would round it more than once.
  const bool has_one_pass = layers == 1 && b.rows <= kDepth * per_word(b);
  const int64_t direct = !in_pairs(out) || has_one_pass ? 1 : 0;
  const int64_t area = out.rows * out.columns;
  const PoolBuffer<float> aside((layers - direct) * area);
  parallel_parts(layers * in_layer, [&](int64_t index) HWY_ATTR {
    const int64_t layer = index / in_layer;
    const int64_t row = index % in_layer / across * part.rows;
    const int64_t column = index % across * part.columns;
    Strided sums = out;
    if (layer >= direct) {
      sums.data = aside.data() + (layer - direct) * area;
      sums.type = Type::kFp32;
      sums.row_stride = out.columns;
    }
    multiply_alone(sums.block(row, column, part.rows, part.columns),
                   a.block(row, layer * part.depth, part.rows, part.depth),
                   b.block(layer * part.depth, column, part.depth, part.columns),
                   accumulate && layer < direct);
  });
  if (layers > direct) sum_layers(out, aside.data(), layers - direct, accumulate || direct > 0);
  return true;
}

}  // namespace
}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::ops::cpu {

HWY_EXPORT(multiply_in_parts);

bool packed_gemm(const Strided& out, const Strided& a, const Strided& b, bool accumulate) {
  return HWY_DYNAMIC_DISPATCH(multiply_in_parts)(out, a, b, accumulate);
}

}  // namespace ingot::ops::cpu
#endif
