#include "ops/structured.h"

#include <algorithm>

#include "base/units.h"
#include "ops/cpu/noise.h"
#include "ops/gemm.h"

namespace ingot::ops {
namespace {

/// Calls `visit(begin, end)` for each band. Narrow ones skip more, and multiply less efficiently.
template <class Visit>
void for_bands(const at::Tensor& x, const Visit& visit) {
  constexpr int64_t kNarrowest = 64;
  constexpr int64_t kMostBands = 8;
  const int64_t rows = x.size(0);
  const int64_t band =
      x.is_cpu() ? std::max(kNarrowest, round_up(ceil_div(rows, kMostBands), 32)) : rows;
  for (int64_t begin = 0; begin < rows; begin += band) visit(begin, std::min(begin + band, rows));
}

/// Copies the band's columns left of `begin` across the diagonal, a cache line's worth at a time.
/// Only a CPU has such columns.
void mirror_band(float* square, int64_t side, int64_t begin, int64_t end) {
  constexpr int64_t kLine = 16;
  for (int64_t first = begin; first < end; first += kLine) {
    const int64_t last = std::min(first + kLine, end);
    for (int64_t column = 0; column < begin; ++column) {
      for (int64_t row = first; row < last; ++row)
        square[column * side + row] = square[row * side + column];
    }
  }
}

}  // namespace

at::Tensor round_in_place(const at::Tensor& dense) {
  if (!dense.is_cpu()) return dense.copy_(dense.to(at::kBFloat16));
  TORCH_CHECK(dense.is_non_overlapping_and_dense(), "round_in_place: the elements have gaps");
  cpu::round_in_place(dense.mutable_data_ptr<float>(), dense.numel());
  return dense;
}

at::Tensor laid_out_like(const at::Tensor& x) {
  return x.stride(0) < x.stride(1) ? x.new_empty({x.size(1), x.size(0)}, at::kFloat).t()
                                   : x.new_empty(x.sizes(), at::kFloat);
}

at::Tensor gram(const at::Tensor& x) {
  auto out = x.new_empty({x.size(0), x.size(0)}, at::kFloat);
  for_bands(x, [&](int64_t begin, int64_t end) {
    const auto band = out.slice(0, begin, end);
    gemm_into(band.slice(1, 0, end), x.slice(0, begin, end), x.slice(0, 0, end).t());
    if (begin > 0) mirror_band(out.mutable_data_ptr<float>(), out.size(0), begin, end);
  });
  return out;
}

at::Tensor upper_times(const at::Tensor& u, const at::Tensor& x) {
  auto out = laid_out_like(x);
  for_bands(u, [&](int64_t begin, int64_t end) {
    gemm_into(out.slice(0, begin, end), u.slice(0, begin, end).slice(1, begin), x.slice(0, begin));
  });
  return out;
}

at::Tensor upper_transposed_times(const at::Tensor& u, const at::Tensor& x) {
  auto out = laid_out_like(x);
  for_bands(u, [&](int64_t begin, int64_t end) {
    gemm_into(out.slice(0, begin, end), u.slice(0, 0, end).slice(1, begin, end).t(),
              x.slice(0, 0, end));
  });
  return out;
}

at::Tensor upper_times_upper(const at::Tensor& u, const at::Tensor& v) {
  auto out = v.new_zeros(v.sizes(), at::kFloat);
  for_bands(u, [&](int64_t begin, int64_t end) {
    gemm_into(out.slice(0, begin, end).slice(1, begin), u.slice(0, begin, end).slice(1, begin),
              v.slice(0, begin).slice(1, begin));
  });
  return out;
}

}  // namespace ingot::ops
