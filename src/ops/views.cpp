#include "ops/views.h"

namespace ingot::ops {

cpu::Type type_of(const at::Tensor& tensor) {
  const auto type = tensor.scalar_type();
  TORCH_CHECK(type == at::kFloat || type == at::kBFloat16, "kernels take fp32 or bf16, not ",
              tensor.toString());
  return type == at::kFloat ? cpu::Type::kFp32 : cpu::Type::kBf16;
}

cpu::Matrix matrix_of(const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  TORCH_CHECK(
      tensor.dim() == 2 && (tensor.stride(1) == 1 || tensor.size(1) == 1 || tensor.numel() == 0),
      "kernels take rows of adjacent elements, not strides ", tensor.strides());
  return {tensor.data_ptr(), type_of(tensor), tensor.size(0), tensor.size(1), tensor.stride(0)};
}

float* floats_of(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.data_ptr<float>() : nullptr;
}

at::Tensor widened(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.to(at::kFloat) : tensor;
}

at::Tensor raw_rows(const at::Tensor& tensor) {
  if (!tensor.defined()) return tensor;
  const auto data = tensor.variable_data();
  return data.stride(1) == 1 ? data : data.contiguous();
}

at::ScalarType sum_type(const at::Tensor& tensor) {
  return c10::promoteTypes(tensor.scalar_type(), at::kFloat);
}

}  // namespace ingot::ops
