// A block of b is packed into panels that stay in the second-level cache. A few rows of a at a time
// sweep across those from the first level, while the next rows are prefetched.
#include "ops/cpu/packed_gemm.h"

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <array>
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

constexpr int64_t kPanel = kBlockVectors * kLanes;
constexpr int64_t kLine = 16;
constexpr int64_t kDepth = 384;
constexpr int64_t kRightFloats = 65536;
/// A transposed a is packed this many rows at a time, so that whole cache lines are read.
constexpr int64_t kTurnedRows = 8 * kBlockRows;
/// From one packed strip of those to the next. The last store of a strip overhangs it.
constexpr int64_t kStripFloats = kBlockRows * kDepth + kLine;
constexpr int64_t kRoomFloats = kRightFloats + kTurnedRows / kBlockRows * kStripFloats;

float* floats(const Strided& matrix, int64_t row = 0, int64_t column = 0) {
  return matrix.at<float>(row, column);
}

/// Asks for a block's cache lines in equal portions.
class Prefetcher {
 public:
  Prefetcher(const Strided& block, int64_t turns)
      : lines_(block.column_stride == 1 ? block : block.transposed()),
        row_(floats(lines_)),
        width_(lines_.columns + kLine - 1),
        portion_(std::min(ceil_div(lines_.rows * ceil_div(width_, kLine), turns), kLine)) {}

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

/// Into panels [depth, kPanel], of which the last is filled up with zeros.
void pack_right(const Strided b, float* to) {
  const int64_t whole = b.columns / kPanel * kPanel;
  const int64_t fours = b.rows / 4 * 4;
  const auto place = [&](int64_t row, int64_t column) {
    return to + column / kPanel * kPanel * b.rows + row * kPanel + column % kPanel;
  };
  if (b.column_stride == 1) {
    for (int64_t first = 0; first < fours; first += 4) {
      for (int64_t column = 0; column < whole; column += kLanes) {
        for (int64_t row = first; row < first + 4; ++row)
          store(load(floats(b, row) + column), place(row, column));
      }
    }
  } else {
    for (int64_t column = 0; column < whole; column += kLanes) {
      for (int64_t row = 0; row < fours; row += 4)
        transpose_strip(floats(b, 0, column) + row, b.column_stride, place(row, column), kPanel);
    }
  }
  for (int64_t row = 0; row < b.rows; ++row) {
    for (int64_t column = row < fours ? whole : 0; column < round_up(b.columns, kPanel); ++column)
      *place(row, column) = column < b.columns ? *floats(b, row, column) : 0;
  }
}

/// From adjacent rows into strips [depth, kBlockRows].
void pack_left(const Strided a, float* to) {
  const hn::CappedTag<float, 8> some;
  constexpr int64_t kSome = hn::MaxLanes(some);
  for (int64_t column = 0; column < a.columns; ++column, to += kBlockRows) {
    const float* from = floats(a, 0, column);
    float* strip = to;
    for (int64_t row = 0; row < a.rows; row += kBlockRows, strip += kStripFloats) {
      if (row + 8 > a.rows) {
        std::copy_n(from + row, std::min(kBlockRows, a.rows - row), strip);
        continue;
      }
      for (int64_t at = 0; at < kBlockRows; at += kSome)
        hn::StoreU(hn::LoadU(some, from + row + at), some, strip + at);
    }
  }
}

/// For a tile with fewer columns than its panel.
void multiply_ragged(TileProduct tile, int64_t columns) {
  std::array<float, kBlockRows * kPanel> sums{};
  float* out = std::exchange(tile.c, sums.data());
  const int64_t stride = std::exchange(tile.c_stride, kPanel);
  for (int64_t row = 0; tile.accumulate && row < tile.rows; ++row)
    std::copy_n(out + row * stride, columns, sums.data() + row * kPanel);
  multiply(tile);
  for (int64_t row = 0; row < tile.rows; ++row)
    std::copy_n(sums.data() + row * kPanel, columns, out + row * stride);
}

/// out = a b or out += a b, where `right` is a packed b.
void sweep(const Strided& out, const Strided& a, const float* right, bool accumulate, float* left) {
  const bool turned = a.column_stride != 1;
  const int64_t height = turned ? kTurnedRows : kBlockRows;
  const int64_t turns = ceil_div(out.columns, kPanel) * height / kBlockRows;
  TileProduct tile{.columns = kPanel,
                   .depth = a.columns,
                   .a_row_stride = turned ? 1 : a.row_stride,
                   .a_depth_stride = turned ? kBlockRows : 1,
                   .b_stride = kPanel,
                   .c_stride = out.row_stride,
                   .accumulate = accumulate};
  for (int64_t first = 0; first < a.rows; first += height) {
    const Strided rows = a.block(first, 0, height, a.columns);
    if (turned) pack_left(rows, left);
    Prefetcher next(a.block(first + rows.rows, 0, height, a.columns), turns);
    for (int64_t row = 0; row < rows.rows; row += kBlockRows) {
      tile.rows = std::min(kBlockRows, rows.rows - row);
      tile.a = turned ? left + row / kBlockRows * kStripFloats : floats(rows, row);
      for (int64_t column = 0; column < out.columns; column += kPanel) {
        next.take_turn();
        tile.b = right + column * tile.depth;
        tile.c = floats(out, first + row) + column;
        if (column + kPanel > out.columns) {
          multiply_ragged(tile, out.columns - column);
          continue;
        }
        for (int64_t line = 0; line < tile.rows; ++line)
          __builtin_prefetch(tile.c + line * tile.c_stride + kPanel - 1, /*write=*/1);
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
  const int64_t depth = even_piece(b.rows, kDepth, kLine);
  const int64_t width = even_piece(b.columns, kRightFloats / depth / kPanel * kPanel, kPanel);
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
                        round_up(ceil_div(b.columns, across), kPanel), ceil_div(b.rows, layers)};
        const bool fits = layers == 1 || part.rows * part.columns <= kMostPartialSums;
        if (fits && cost(part) < cost(best)) best = part;
      }
    }
  }
  return best;
}

/// Adds dense matrices of its size to `out`, in their order.
void add_layers(const Strided& out, const float* layers, int64_t count) {
  parallel_ranges(out.rows, count * out.columns, [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t row = begin; row < end; ++row) {
      float* sum = floats(out, row);
      for (int64_t layer = 0; layer < count; ++layer) {
        const float* term = layers + (layer * out.rows + row) * out.columns;
        for_vectors(out.columns, [&](int64_t at, auto lanes) HWY_ATTR {
          store(load(sum + at, lanes) + load(term + at, lanes), sum + at, lanes);
        });
      }
    }
  });
}

void multiply_in_parts(const Strided& out, const Strided& a, const Strided& b, bool accumulate) {
  const Part part = choose_part(a, b, free_threads());
  const int64_t across = ceil_div(out.columns, part.columns);
  const int64_t in_layer = ceil_div(out.rows, part.rows) * across;
  const int64_t layers = ceil_div(b.rows, part.depth);
  const int64_t area = out.rows * out.columns;
  const PoolBuffer<float> later_layers((layers - 1) * area);
  parallel_parts(layers * in_layer, [&](int64_t index) HWY_ATTR {
    const int64_t layer = index / in_layer;
    const int64_t row = index % in_layer / across * part.rows;
    const int64_t column = index % across * part.columns;
    Strided sums = out;
    if (layer > 0) {
      sums.data = later_layers.data() + (layer - 1) * area;
      sums.row_stride = out.columns;
    }
    multiply_alone(sums.block(row, column, part.rows, part.columns),
                   a.block(row, layer * part.depth, part.rows, part.depth),
                   b.block(layer * part.depth, column, part.depth, part.columns),
                   accumulate && layer == 0);
  });
  if (layers > 1) add_layers(out, later_layers.data(), layers - 1);
}

}  // namespace
}  // namespace ingot::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::ops::cpu {

HWY_EXPORT(multiply_in_parts);

void packed_gemm(const Strided& out, const Strided& a, const Strided& b, bool accumulate) {
  HWY_DYNAMIC_DISPATCH(multiply_in_parts)(out, a, b, accumulate);
}

}  // namespace ingot::ops::cpu
#endif
