#include "ops/structured.h"

#include <algorithm>

#include "base/units.h"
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

}  // namespace

at::Tensor laid_out_like(const at::Tensor& x) {
  return x.stride(0) < x.stride(1) ? x.new_empty({x.size(1), x.size(0)}, at::kFloat).t()
                                   : x.new_empty(x.sizes(), at::kFloat);
}

at::Tensor gram(const at::Tensor& x) {
  auto out = x.new_empty({x.size(0), x.size(0)}, at::kFloat);
  for_bands(x, [&](int64_t begin, int64_t end) {
    const auto band = out.slice(0, begin, end);
    gemm_into(band.slice(1, 0, end), x.slice(0, begin, end), x.slice(0, 0, end).t());
    out.slice(0, 0, begin).slice(1, begin, end).copy_(band.slice(1, 0, begin).t());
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
