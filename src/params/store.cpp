#include "params/store.h"

#include "base/activity.h"
#include "params/fresh.h"
#include "params/tensors.h"

namespace ingot::params {

Store::Store(const std::vector<UnitSpec>& units, StoreOptions options)
    : options_(std::move(options)), specs_(units) {
  const Activity activity("weights");
  for (const auto& specs : units) {
    auto unit = std::make_unique<Unit>(specs, options_);
    int64_t offset = 0;
    for (const auto& spec : specs) {
      index_[spec.name] = parameters_.size();
      if (!spec.tied_name.empty()) index_[spec.tied_name] = parameters_.size();
      const auto cuts = parallel::cuts_within(unit->cuts(), offset, spec.size());
      parameters_.push_back({spec, units_.size(), offset, cuts, cuts[options_.groups.shard->rank()],
                             unit->kept({offset, spec.size()})});
      offset += spec.size();
    }
    units_.push_back(std::move(unit));
  }
}

std::vector<Slice> Store::kept_weights() const {
  std::vector<Slice> slices;
  slices.reserve(parameters_.size());
  for (const auto& parameter : parameters_) {
    slices.push_back(
        {parameter.spec.name, parameter.spec.shape, parameter.first, parameter.kept.master});
  }
  return slices;
}

void Store::train_all_but(const Names& frozen) {
  for (size_t index = 0; index < units_.size(); ++index) {
    units_[index]->train(trained_ranges(specs_[index], frozen));
  }
  for (Parameter& parameter : parameters_) {
    parameter.kept = unit(parameter.unit).kept({parameter.offset, parameter.spec.size()});
    if (frozen.contains(parameter.spec.name)) parameter.kept.grad.reset();
  }
}

Weight Store::joined(const std::vector<std::string>& names,
                     at::Tensor (Unit::*values)(Range) const) const {
  if (!index_.contains(names.front())) return {};
  const Parameter& first = parameter(names.front());
  Range range{first.offset, 0};
  auto shape = first.spec.shape;
  shape[0] = 0;
  for (const auto& name : names) {
    const Parameter& next = parameter(name);
    TORCH_CHECK(next.unit == first.unit && next.offset == range.end() &&
                    next.spec.stack == first.spec.stack,
                name, " is not next in its stack");
    range.size += next.spec.size();
    shape[0] += next.spec.shape[0];
  }
  const auto grad = unit(first.unit).whole_grad(range);
  return {(unit(first.unit).*values)(range).view(shape), grad.defined() ? grad.view(shape) : grad};
}

Weight Store::master(const std::vector<std::string>& names) const {
  return joined(names, &Unit::whole_master);
}

Weight Store::compute(const std::vector<std::string>& names) const {
  return joined(names, &Unit::whole_compute);
}

void Store::initialize(uint64_t seed) const {
  fill([seed](const Parameter& parameter) { draw(parameter, seed); });
}

void Store::draw(const Parameter& parameter, uint64_t seed) {
  const at::Tensor& master = parameter.kept.master;
  const auto random = Random(seed, "init").fork(parameter.spec.name);
  const bool in_place = master.is_cpu() && master.scalar_type() == at::kFloat;
  const auto host = in_place ? master : tensors::empty(master.sizes(), at::kFloat, at::kCPU);
  auto* values = host.mutable_data_ptr<float>();
  const int64_t size = master.numel();
#pragma omp parallel for schedule(static)
  for (int64_t index = 0; index < size; ++index) {
    values[index] = fresh_value(parameter.spec, random, parameter.first + index);
  }
  master.copy_(host);
}

void Store::fill(const std::function<void(const Parameter&)>& write) const {
  for (const auto& parameter : parameters_) write(parameter);
  for (const auto& each : units_) each->refresh();
}

at::Tensor Store::collect(const Parameter& parameter, Range range) const {
  if (!options_.groups.in_first_replica()) return {};
  parallel::Group& shard = *options_.groups.shard;
  const auto cuts = parallel::cuts_within(parameter.cuts, range.first, range.size);
  const int64_t rank = shard.rank();
  const int64_t count = cuts[rank + 1] - cuts[rank];
  const auto own = parameter.kept.master.narrow(
      0, count == 0 ? 0 : range.first + cuts[rank] - parameter.first, count);
  if (rank > 0) {
    shard.exchange({{0, own}}, {}).wait();
    return {};
  }
  auto values = own.new_empty({range.size});
  values.narrow(0, 0, count).copy_(own);
  std::vector<parallel::Parcel> others;
  for (int64_t member = 1; member < shard.size(); ++member) {
    others.push_back({member, values.slice(0, cuts[member], cuts[member + 1])});
  }
  shard.exchange({}, others).wait();
  return values;
}

void Store::release_weights() const {
  for (const auto& each : units_) each->release();
}

void Store::drop_gradients() const {
  for (const auto& each : units_) each->drop_gradient();
}

}  // namespace ingot::params
