#include "ops/kernel_choice.h"

#ifdef INGOT_CUDA_ARCHITECTURES
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAStream.h>

#include "ops/cuda/kernels.h"
#endif

namespace ingot::ops {
namespace {

constexpr KernelTable kCpuKernels{
    .norm = cpu::norm,
    .norm_backward = cpu::norm_backward,
    .rotate = cpu::rotate,
    .shape_heads = cpu::shape_heads,
    .shape_heads_backward = cpu::shape_heads_backward,
    .activate = cpu::activate,
    .activate_backward = cpu::activate_backward,
    .cross_entropy = cpu::cross_entropy,
    .begin_cross_entropy = cpu::begin_cross_entropy,
    .finish_cross_entropy = cpu::finish_cross_entropy,
    .gather_sum = cpu::gather_sum,
    .drop = cpu::drop,
    .fill_normal = cpu::fill_normal,
    .round_stochastically = cpu::round_stochastically,
    .sum_squares = cpu::sum_squares,
    .descend = cpu::descend,
    .adam = cpu::adam,
    .adam_sums = cpu::adam_sums,
};

const KernelTable* emulated_table = nullptr;

const KernelTable& gpu_kernels([[maybe_unused]] at::Device gpu) {
#ifdef INGOT_CUDA_ARCHITECTURES
  static const KernelTable& table = cuda::kernel_table({
      .stream = []() -> void* { return c10::cuda::getCurrentCUDAStream().stream(); },
      .allocate = c10::cuda::CUDACachingAllocator::raw_alloc,
      .release = c10::cuda::CUDACachingAllocator::raw_delete,
  });
  // A process has one GPU, but each new thread starts on the first.
  c10::cuda::set_device(gpu.index());
  return table;
#else
  TORCH_CHECK(false, "this build has no kernels for ", gpu);
#endif
}

}  // namespace

const KernelTable& kernels_for(const at::Tensor& tensor) {
  if (!tensor.is_cpu()) return gpu_kernels(tensor.device());
  return emulated_table == nullptr ? kCpuKernels : *emulated_table;
}

bool takes_gpu_kernels(const at::Tensor& tensor) {
  return !tensor.is_cpu() || emulated_table != nullptr;
}

void emulate_gpu_kernels(const KernelTable* kernels) { emulated_table = kernels; }

}  // namespace ingot::ops
