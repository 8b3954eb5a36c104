#include "ops/gemm.h"

#include <ATen/Context.h>
#include <ATen/ops/addmm.h>

#include <algorithm>
#include <array>

#include "ops/cpu/gemv.h"
#include "ops/cpu/onednn.h"
#include "ops/cpu/packed_gemm.h"
#include "ops/tally.h"
#include "ops/views.h"

namespace ingot::ops {
namespace {

cpu::Strided strided(const at::Tensor& matrix) {
  cpu::Strided view{matrix.data_ptr(), type_of(matrix),  matrix.size(0),
                    matrix.size(1),    matrix.stride(0), matrix.stride(1)};
  // A single row or column leaves a stride arbitrary.
  if (matrix.is_contiguous()) {
    view.row_stride = view.columns;
    view.column_stride = 1;
  }
  return view;
}

/// LibTorch's MKL is a little faster in fp32 on Intel processors, and may be much slower on others.
bool prefers_mkl([[maybe_unused]] at::ScalarType type) {
#ifdef __x86_64__
  static const bool mkl_is_at_home = at::hasMKL() && __builtin_cpu_is("intel") != 0;
  return mkl_is_at_home && type == at::kFloat;
#else
  return false;
#endif
}

void multiply(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b, bool accumulate);

/// False, with nothing done, if none of them suits.
bool multiply_by_own_kernel(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b,
                            bool accumulate) {
  if (!out.is_cpu()) return false;
  const auto [sums, left, right] = std::array{strided(out), strided(a), strided(b)};
  const auto has_lines = [](const cpu::Strided& x) {
    return x.row_stride == 1 || x.column_stride == 1;
  };
  if (sums.column_stride != 1 || !has_lines(left) || !has_lines(right)) return false;
  if (left.rows == 1 && left.column_stride == 1) {
    cpu::gemv(sums, left, right, accumulate);
    return true;
  }
  return packs_products(a) && cpu::packed_gemm(sums, left, right, accumulate);
}

void multiply_by_library(at::Tensor out, const at::Tensor& a, const at::Tensor& b,
                         bool accumulate) {
  const at::ScalarType type = a.scalar_type();
  if (out.is_cpu() && !prefers_mkl(type) &&
      cpu::onednn_gemm(strided(out), strided(a), strided(b), accumulate)) {
    return;
  }
  if (out.is_cuda() && accumulate && std::min(out.size(0), out.size(1)) == 1) {
    // LibTorch would take a single row for a bias, and give cuBLASLt one buffer in two roles.
    const auto product = out.new_empty(out.sizes());
    multiply(product, a, b, /*accumulate=*/false);
    out.add_(product);
  } else if (type == at::kFloat || (out.is_cuda() && out.scalar_type() == type)) {
    at::addmm_out(out, out, a, b, /*beta=*/accumulate ? 1 : 0);
  } else if (out.is_cuda()) {
    // cuBLAS reads bf16 and adds into fp32 in one call.
    at::addmm_out(out, out, a, b, at::kFloat, /*beta=*/accumulate ? 1 : 0);
  } else {
    const auto wide = out.to(at::kFloat);
    multiply(wide, a.to(at::kFloat), b.to(at::kFloat), accumulate);
    out.copy_(wide);
  }
}

void multiply(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b, bool accumulate) {
  if (a.numel() == 0 || b.numel() == 0) {
    if (!accumulate) out.zero_();
  } else if (out.stride(0) < out.stride(1) && out.size(0) > 1 && out.size(1) > 1) {
    multiply(out.t(), b.t(), a.t(), accumulate);
  } else if (!multiply_by_own_kernel(out, a, b, accumulate)) {
    multiply_by_library(out, a, b, accumulate);
  }
}

void check_and_multiply(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b,
                        bool accumulate) {
  TORCH_CHECK(a.size(1) == b.size(0) && out.size(0) == a.size(0) && out.size(1) == b.size(1) &&
                  a.scalar_type() == b.scalar_type() &&
                  (out.scalar_type() == a.scalar_type() || out.scalar_type() == at::kFloat),
              "gemm: cannot multiply ", a.sizes(), " by ", b.sizes(), " into ", out.sizes());
  const Activity activity(kProducts);
  Tally::count({.flops = 2 * static_cast<double>(a.numel() * b.size(1))});
  count_passes(out, a, b);
  if (accumulate) count_passes(out);
  multiply(out, a, b, accumulate);
}

}  // namespace

// On AMD's processors, oneDNN and MKL lose up to a third of their rate on a small model's shapes.
bool packs_products([[maybe_unused]] const at::Tensor& a) {
#ifdef __x86_64__
  static const bool suits = __builtin_cpu_supports("avx2") != 0 && __builtin_cpu_is("intel") == 0;
  return suits && a.is_cpu();
#else
  return false;
#endif
}

void library_gemm_into(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b) {
  multiply_by_library(out, a, b, /*accumulate=*/false);
}

void gemm_into(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b) {
  check_and_multiply(out, a, b, /*accumulate=*/false);
}

void gemm_add(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b) {
  check_and_multiply(out, a, b, /*accumulate=*/true);
}

at::Tensor gemm(const at::Tensor& a, const at::Tensor& b, const at::Tensor& room) {
  auto out = room.defined() ? room : a.new_empty({a.size(0), b.size(1)});
  gemm_into(out, a, b);
  return out;
}

}  // namespace ingot::ops
