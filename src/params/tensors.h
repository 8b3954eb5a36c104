#pragma once

#include <ATen/core/Tensor.h>

#include <span>

// The one place where tensors are made from nothing. Each function needs the device.
namespace ingot::tensors {

at::Tensor empty(at::IntArrayRef shape, at::ScalarType type, at::Device device);
at::Tensor zeros(at::IntArrayRef shape, at::ScalarType type, at::Device device);

/// In host memory, which is pinned if `device` is a GPU.
at::Tensor empty_beside(at::IntArrayRef shape, at::ScalarType type, at::Device device);

/// A copy of host memory that holds a tensor of this shape and type. It need not be aligned.
at::Tensor from_bytes(const void* bytes, at::IntArrayRef shape, at::ScalarType type,
                      at::Device device);

template <class T>
at::Tensor from_values(std::span<const T> values, at::Device device) {
  return from_bytes(values.data(), {std::ssize(values)}, c10::CppTypeToScalarType<T>::value,
                    device);
}

/// 0 … count-1, as int64.
at::Tensor indices(int64_t count, at::Device device);

/// These swap the pointer of its storage, so that every view follows. Without memory, none of them
/// may be touched; new memory is unset.
void drop_memory(const at::Tensor& tensor);
void take_memory(const at::Tensor& tensor);

}  // namespace ingot::tensors
