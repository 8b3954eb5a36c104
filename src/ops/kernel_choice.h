#pragma once

#include <ATen/core/Tensor.h>

#include "ops/kernel_table.h"

namespace ingot::ops {

/// Those of the tensor's device. A GPU's are queued on the calling thread's stream.
const KernelTable& kernels_for(const at::Tensor& tensor);

bool takes_gpu_kernels(const at::Tensor& tensor);

/// For tests: tensors on the CPU take these, and the ops' paths for a GPU. Null ends that.
void emulate_gpu_kernels(const KernelTable* kernels);

}  // namespace ingot::ops
