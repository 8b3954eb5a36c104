#include "params/store.h"

#include "base/activity.h"
#include "params/fresh.h"
#include "params/split.h"
#include "params/tensors.h"

namespace ingot::params {
namespace {

/// How the shard group cuts each part of each tensor.
std::vector<std::vector<parallel::Cuts>> cuts_of_parts(const UnitSpec& whole,
                                                       const parallel::Mesh& mesh) {
  std::vector<std::vector<parallel::Cuts>> cuts(whole.size());
  for (int64_t part = 0; part < mesh.tensor; ++part) {
    // With all members' experts, each of which lies in its own member's unit.
    const UnitSpec parts = local_unit(whole, {.tensor = mesh.tensor}, part, /*member=*/0);
    std::vector<int64_t> sizes(mesh.expert);
    for (const auto& spec : parts) sizes[member_with(spec, mesh)] += spec.size();
    std::vector<int64_t> offsets(mesh.expert);
    for (size_t index = 0; index < parts.size(); ++index) {
      const int64_t member = member_with(parts[index], mesh);
      cuts[index].push_back(parallel::cuts_within(parallel::even_cuts(sizes[member], mesh.pieces()),
                                                  offsets[member], parts[index].size()));
      offsets[member] += parts[index].size();
    }
  }
  return cuts;
}

std::vector<Range> counted_ranges(const Parameter& parameter, parallel::Place place) {
  if (place.replica > 0) return {};
  const Selection firsts = first_copies_of(parameter.spec, place.part, parameter.mesh.tensor);
  std::vector<Range> ranges;
  firsts.for_each_run(firsts.numbers_in({parameter.first, parameter.kept.master.numel()}),
                      [&](int64_t /*number*/, Range run) {
                        ranges.push_back({run.first - parameter.first, run.size});
                      });
  return ranges;
}

}  // namespace

Store::Store(const std::vector<UnitSpec>& units, StoreOptions options)
    : options_(std::move(options)) {
  const Activity activity("weights");
  for (const auto& unit : units) add_unit(unit);
}

void Store::add_unit(const UnitSpec& whole) {
  const parallel::Mesh mesh = mesh_for(kind_of(whole), options_.groups.mesh);
  const parallel::Place place = mesh.place(options_.groups.all->rank());
  const Unit& unit = *units_.emplace_back(std::make_unique<Unit>(whole, options_));
  const auto cuts = cuts_of_parts(whole, mesh);
  int64_t offset = 0;
  for (size_t index = 0; index < whole.size(); ++index) {
    const ParameterSpec& spec = whole[index];
    index_[spec.name] = parameters_.size();
    if (!spec.tied_name.empty()) index_[spec.tied_name] = parameters_.size();
    Parameter& parameter = parameters_.emplace_back(Parameter{
        .spec = spec,
        .mesh = mesh,
        .cuts = cuts[index],
        .unit = units_.size() - 1,
        .offset = offset,
        .part_shape = unit.spec()[index].shape,
        .part = selection_of(spec, place.part, mesh.tensor),
        .first = cuts[index][place.part][place.piece],
    });
    parameter.kept = unit.kept(parameter.place());
    parameter.counted = counted_ranges(parameter, place);
    offset = parameter.place().end();
  }
}

std::vector<Slice> Store::weights_to_save() const {
  std::vector<Slice> slices;
  for (const auto& parameter : parameters_) {
    std::ranges::move(parameter.counted_slices(parameter.spec.name, parameter.kept.master),
                      std::back_inserter(slices));
  }
  return slices;
}

void Store::train_all_but(const Names& frozen) {
  for (const auto& each : units_) each->train_all_but(frozen);
  for (Parameter& parameter : parameters_) {
    parameter.kept = unit(parameter.unit).kept(parameter.place());
    if (!parameter.spec.is_trained(frozen)) parameter.kept.grad.reset();
  }
}

Weight Store::joined(const std::vector<std::string>& names,
                     at::Tensor (Unit::*values)(Range) const) const {
  if (!index_.contains(names.front())) return {};
  const Parameter& first = parameter(names.front());
  Range range{first.offset, 0};
  auto shape = first.part_shape;
  shape[0] = 0;
  for (const auto& name : names) {
    const Parameter& next = parameter(name);
    TORCH_CHECK(next.unit == first.unit && next.offset == range.end() &&
                    next.spec.stack == first.spec.stack,
                name, " is not next in its stack");
    range.size += next.place().size;
    shape[0] += next.part_shape[0];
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
  constexpr int64_t kTask = 1024;
  const Range piece{parameter.first, master.numel()};
#pragma omp parallel for schedule(static)
  for (int64_t first = piece.first; first < piece.first + piece.size; first += kTask) {
    parameter.part.for_each_run(piece.within({first, kTask}), [&](int64_t number, Range indices) {
      for (int64_t index = 0; index < indices.size; ++index) {
        values[number - piece.first + index] =
            fresh_value(parameter.spec, random, indices.first + index);
      }
    });
  }
  master.copy_(host);
}

void Store::fill(const std::function<void(const Parameter&)>& write) const {
  for (const auto& parameter : parameters_) write(parameter);
  for (const auto& each : units_) each->refresh();
}

at::Tensor Store::collect(const Parameter& parameter, Range range) const {
  parallel::Group& ranks = *options_.groups.all;
  const at::Tensor& master = parameter.kept.master;
  const Range wanted = parameter.part.numbers_in(range).within({parameter.first, master.numel()});
  const auto own =
      master.narrow(0, wanted.size == 0 ? 0 : wanted.first - parameter.first, wanted.size);
  if (ranks.rank() > 0) {
    if (parameter.supplies(ranks.rank(), 0)) ranks.exchange({{0, own}}, {}).wait();
    return {};
  }
  std::vector<Slice> slices;
  std::vector<parallel::Parcel> others;
  for (const auto& [rank, part, piece] : parameter.keepers()) {
    if (!parameter.supplies(rank, 0)) continue;
    const Range theirs = part.numbers_in(range).within(piece);
    slices.push_back({.first = theirs.first,
                      .values = rank == 0 ? own : own.new_empty({theirs.size}),
                      .selection = part});
    if (rank > 0) others.push_back({rank, slices.back().values});
  }
  ranks.exchange({}, others).wait();
  auto values = own.new_empty({range.size});
  for (const Slice& slice : slices) slice.copy_to(values, range.first);
  return values;
}

void Store::release_weights() const {
  for (const auto& each : units_) each->release();
}

void Store::drop_gradients() const {
  for (const auto& each : units_) each->drop_gradient();
}

}  // namespace ingot::params
