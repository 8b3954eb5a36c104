#include "ops/gemm.h"

#include <ATen/Context.h>
#include <ATen/ops/addmm.h>

#include <algorithm>
#include <cmath>

#include "base/stopwatch.h"
#include "ops/cpu/onednn.h"
#include "ops/device.h"
#include "ops/views.h"
#include "params/tensors.h"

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

/// The back end is fixed by processor and type. LibTorch's MKL is a little faster in fp32 on Intel
/// processors, and may be much slower on others.
bool prefers_onednn([[maybe_unused]] at::ScalarType type) {
#ifdef __x86_64__
  static const bool mkl_is_at_home = at::hasMKL() && __builtin_cpu_is("intel") != 0;
  if (mkl_is_at_home && type == at::kFloat) return false;
#endif
  return true;
}

void multiply(at::Tensor out, const at::Tensor& a, const at::Tensor& b, bool accumulate) {
  TORCH_CHECK(a.size(1) == b.size(0) && out.size(0) == a.size(0) && out.size(1) == b.size(1) &&
                  a.scalar_type() == b.scalar_type(),
              "gemm: cannot multiply ", a.sizes(), " by ", b.sizes(), " into ", out.sizes());
  if (a.numel() == 0 || b.numel() == 0) {
    if (!accumulate) out.zero_();
    return;
  }
  if (out.stride(0) < out.stride(1) && out.size(0) > 1 && out.size(1) > 1) {
    multiply(out.t(), b.t(), a.t(), accumulate);
    return;
  }
  const at::ScalarType type = a.scalar_type();
  if (out.is_cpu() && prefers_onednn(type) &&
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

}  // namespace

void gemm_into(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b) {
  multiply(out, a, b, /*accumulate=*/false);
}

void gemm_add(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b) {
  multiply(out, a, b, /*accumulate=*/true);
}

at::Tensor gemm(const at::Tensor& a, const at::Tensor& b, const at::Tensor& room) {
  auto out = room.defined() ? room : a.new_empty({a.size(0), b.size(1)});
  gemm_into(out, a, b);
  return out;
}

int64_t efficient_gemm_size(at::Device device) { return device.is_cpu() ? 768 : 4096; }

double measure_gemm_rate(int64_t size, at::ScalarType type, at::Device device, double seconds) {
  const auto a = tensors::indices(size * size, device).sin().to(type).view({size, size});
  const auto b = a.cos();
  const auto out = gemm(a, b);
  // One product on a GPU is over too soon to be timed.
  const int repeats = device.is_cpu() ? 1 : 8;
  double best = 0;
  for (const Stopwatch total; best == 0 || total.seconds() < seconds;) {
    for (const auto& right : {b, b.t()}) {
      wait_for(device);
      const Stopwatch clock;
      for (int repeat = 0; repeat < repeats; ++repeat) gemm_into(out, a, right);
      wait_for(device);
      best = std::max(best, 2 * repeats * std::pow(size, 3) / clock.seconds());
    }
  }
  return best;
}

}  // namespace ingot::ops
