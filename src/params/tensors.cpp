#include "params/tensors.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>

#include <cstring>

namespace ingot::tensors {

at::Tensor empty(at::IntArrayRef shape, at::ScalarType type, at::Device device) {
  return at::empty(shape, at::dtype(type).device(device));
}

at::Tensor zeros(at::IntArrayRef shape, at::ScalarType type, at::Device device) {
  return empty(shape, type, device).zero_();
}

at::Tensor empty_beside(at::IntArrayRef shape, at::ScalarType type, at::Device device) {
  return at::empty(shape, at::dtype(type).pinned_memory(device.is_cuda()));
}

at::Tensor from_bytes(const void* bytes, at::IntArrayRef shape, at::ScalarType type,
                      at::Device device) {
  // A copy from pinned memory does not wait for the GPU's earlier work.
  const auto host = empty_beside(shape, type, device);
  if (host.numel() > 0) std::memcpy(host.mutable_data_ptr(), bytes, host.nbytes());
  return host.to(device, type, /*non_blocking=*/true);
}

at::Tensor indices(int64_t count, at::Device device) {
  return at::arange(count, at::dtype(at::kLong).device(device));
}

void drop_memory(const at::Tensor& tensor) {
  tensor.storage().set_data_ptr_noswap(c10::DataPtr(nullptr, tensor.device()));
}

void take_memory(const at::Tensor& tensor) {
  const c10::Storage& storage = tensor.storage();
  storage.set_data_ptr_noswap(storage.allocator()->allocate(storage.nbytes()));
}

}  // namespace ingot::tensors
