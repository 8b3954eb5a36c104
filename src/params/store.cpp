#include "params/store.h"

#include <c10/util/accumulate.h>

#include "base/activity.h"
#include "base/random.h"
#include "params/tensors.h"

namespace ingot::params {
namespace {

/// Swaps the storage's pointer, so that every view follows.
void drop_memory(const at::Tensor& flat) {
  flat.storage().set_data_ptr_noswap(c10::DataPtr(nullptr, flat.device()));
}

}  // namespace

Buffers Buffers::view(int64_t offset, at::IntArrayRef shape) const {
  const auto cut = [&](const at::Tensor& flat) {
    if (!flat.defined()) return flat;
    return flat.narrow(0, offset, c10::multiply_integers(shape)).view(shape);
  };
  return {cut(master), cut(compute), cut(grad)};
}

Store::Store(const std::vector<UnitSpec>& units, const StoreOptions& options) : options_(options) {
  const Activity activity("weights");
  for (const auto& unit : units) {
    const int64_t size = parameter_count(unit);
    Buffers flat{.master = tensors::empty({size}, options.weight_type, options.device)};
    flat.compute = options.compute_type == options.weight_type
                       ? flat.master
                       : tensors::empty({size}, options.compute_type, options.device);
    if (options.training) {
      flat.grad = tensors::empty({size}, options.weight_type, options.device);
      drop_memory(flat.grad);
    }
    int64_t offset = 0;
    for (const auto& spec : unit) {
      index_[spec.name] = parameters_.size();
      if (!spec.tied_name.empty()) index_[spec.tied_name] = parameters_.size();
      parameters_.push_back({spec, units_.size(), offset, flat.view(offset, spec.shape)});
      offset += spec.size();
    }
    units_.push_back(flat);
  }
}

NamedTensors Store::named_weights() const {
  NamedTensors named;
  for (const auto& parameter : parameters_) {
    named.emplace_back(parameter.spec.name, parameter.buffers.master);
  }
  return named;
}

Buffers Store::stacked(const std::vector<std::string>& names) const {
  if (!index_.contains(names.front())) return {};
  const size_t start = index_.at(names.front());
  const Parameter& first = parameters_[start];
  auto shape = first.spec.shape;
  for (size_t next = 1; next < names.size(); ++next) {
    TORCH_CHECK(index_.at(names[next]) == start + next, names[next], " is not next in its unit");
    shape[0] += parameters_[start + next].spec.shape[0];
  }
  return units_[first.unit].view(first.offset, shape);
}

Weight Store::master(const std::vector<std::string>& names) const {
  const auto buffers = stacked(names);
  return {buffers.master, buffers.grad};
}

Weight Store::compute(const std::vector<std::string>& names) const {
  const auto buffers = stacked(names);
  return {buffers.compute, buffers.grad};
}

void Store::initialize(uint64_t seed) {
  fill([seed](const ParameterSpec& spec, const at::Tensor& master) {
    const auto random = Random(seed, "init").fork(spec.name);
    const bool in_place = master.is_cpu() && master.scalar_type() == at::kFloat;
    const auto host = in_place ? master : tensors::empty(spec.shape, at::kFloat, at::kCPU);
    auto* values = host.mutable_data_ptr<float>();
    const int64_t size = spec.size();
#pragma omp parallel for schedule(static)
    for (int64_t index = 0; index < size; ++index) {
      values[index] = static_cast<float>(spec.mean + spec.deviation * random.normal(index));
    }
    master.copy_(host);
  });
}

void Store::fill(const std::function<void(const ParameterSpec&, const at::Tensor&)>& read) {
  for (const auto& parameter : parameters_) read(parameter.spec, parameter.buffers.master);
  for (const auto& unit : units_) unit.compute.copy_(unit.master);
}

void Store::hold_gradient(size_t unit) const {
  const at::Tensor& grad = units_[unit].grad;
  const c10::Storage& storage = grad.storage();
  if (storage.data() != nullptr) return;
  const Activity activity("gradients");
  storage.set_data_ptr_noswap(storage.allocator()->allocate(storage.nbytes()));
  // Unlike zero_, fill_ runs on all threads.
  grad.fill_(0);
}

void Store::drop_gradients() const {
  for (const auto& unit : units_) drop_memory(unit.grad);
}

}  // namespace ingot::params
