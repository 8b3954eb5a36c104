#pragma once

#include <ATen/core/Tensor.h>

#include "ops/cpu/matrix.h"

// From tensors to the arguments of kernels.
namespace ingot::ops {

cpu::Type type_of(const at::Tensor& tensor);

/// Of a tensor [rows, columns] with adjacent columns; an undefined one gives the absent matrix.
cpu::Matrix matrix_of(const at::Tensor& tensor);

/// Of a contiguous fp32 tensor; an undefined one gives null.
float* floats_of(const at::Tensor& tensor);

/// In fp32: itself, or a copy. Undefined stays undefined.
at::Tensor widened(const at::Tensor& tensor);

/// Outside any graph, and copied only if its columns are not adjacent. Undefined stays undefined.
at::Tensor raw_rows(const at::Tensor& tensor);

/// The type that sums of `tensor` are kept in: fp32, or fp64 for fp64.
at::ScalarType sum_type(const at::Tensor& tensor);

}  // namespace ingot::ops
