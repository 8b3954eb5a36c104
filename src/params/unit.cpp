#include "params/unit.h"

#include <algorithm>

#include "base/activity.h"
#include "params/slice.h"
#include "params/split.h"
#include "params/tensors.h"

namespace ingot::params {
namespace {

using tensors::drop_memory;
using tensors::take_memory;

at::Tensor without_memory(int64_t size, at::ScalarType type, at::Device device) {
  auto flat = tensors::empty({size}, type, device);
  drop_memory(flat);
  return flat;
}

bool covers(Range outer, Range inner) {
  return outer.first <= inner.first && inner.end() <= outer.end();
}

/// `part` of a tensor that holds `range`.
at::Tensor cut_out(const at::Tensor& flat, Range range, Range part) {
  return flat.narrow(0, part.size == 0 ? 0 : part.first - range.first, part.size);
}

void extend(Range& range, Range next) {
  if (range.size == 0) range.first = next.first;
  range.size = next.end() - range.first;
}

}  // namespace

Buffers Buffers::narrow(int64_t first, int64_t size) const {
  const auto cut = [&](const at::Tensor& flat) {
    return flat.defined() ? flat.narrow(0, first, size) : flat;
  };
  return {cut(master), cut(compute), cut(grad)};
}

Readings readings_of(const UnitSpec& unit, bool one_type) {
  Readings readings;
  Range place;
  for (const auto& spec : unit) {
    place = {place.end(), spec.size()};
    if (one_type || spec.role == Role::kVector || spec.role == Role::kEmbedding || spec.exact) {
      extend(readings.wide, place);
    }
    if (!one_type && spec.multiplies() && !spec.exact) extend(readings.narrow, place);
  }
  return readings;
}

std::vector<Range> trained_ranges(const UnitSpec& unit, const Names& frozen) {
  Names stacks;
  for (const auto& spec : unit) {
    if (!spec.stack.empty() && spec.is_trained(frozen)) stacks.insert(spec.stack);
  }
  std::vector<Range> ranges;
  Range place;
  for (const auto& spec : unit) {
    place = {place.end(), spec.size()};
    if (!spec.is_trained(frozen) && !stacks.contains(spec.stack)) continue;
    if (ranges.empty() || ranges.back().end() != place.first) ranges.emplace_back();
    extend(ranges.back(), place);
  }
  return ranges;
}

Unit::Unit(const UnitSpec& whole, const StoreOptions& options) : options_(&options) {
  const parallel::Groups& groups = options.groups;
  const int64_t part = groups.tensor->rank();
  spec_ = local_unit(whole, groups.mesh, part, groups.expert->rank());
  Range place;
  for (size_t index = 0; index < whole.size(); ++index) {
    place = {place.end(), spec_[index].size()};
    if (place.size == 0 || !has_copies(whole[index], groups.mesh.tensor)) continue;
    copied_.push_back(
        {place, selection_of(whole[index], part, groups.mesh.tensor), whole[index].size()});
  }
  const bool is_statistic = kind_of(whole) == Kind::kStatistic;
  if (!is_statistic) peers_ = kind_of(whole) == Kind::kExpert ? groups.of_experts : groups.dense;

  const Range all{0, place.end()};
  const int64_t rank = peers_.shard->rank();
  cuts_ = parallel::even_cuts(all.size, peers_.shard->size());
  own_ = {cuts_[rank], cuts_[rank + 1] - cuts_[rank]};
  const at::ScalarType type = is_statistic ? at::kFloat : options.weight_type;
  master_ = compute_ = tensors::empty({own_.size}, type, options.home());
  const bool one_type = is_statistic || options.compute_type == type;
  if (!scatters()) {
    if (!one_type) compute_ = tensors::empty({all.size}, options.compute_type, options.device);
    weights_ = {{all, master_}, {all, compute_}};
    return;
  }
  const auto [wide, narrow] = readings_of(spec_, one_type);
  weights_.push_back({wide, without_memory(wide.size, type, options.device)});
  if (one_type) return;
  weights_.push_back({narrow, without_memory(narrow.size, options.compute_type, options.device)});
}

void Unit::train_all_but(const Names& frozen) {
  gradients_.clear();
  holds_whole_ = holds_kept_ = false;
  const at::ScalarType type = options_->weight_type;
  for (const Range range : trained_ranges(spec_, frozen)) {
    const auto whole = without_memory(range.size, type, options_->device);
    gradients_.push_back(
        {{range, whole},
         scatters() ? without_memory(own_part(range).size, type, options_->home()) : whole});
  }
}

parallel::Cuts Unit::cuts_of(Range range) const {
  return parallel::cuts_within(cuts_, range.first, range.size);
}

at::Tensor Unit::whole_master(Range range) const {
  const Stretch& wide = weights_.front();
  TORCH_CHECK(covers(wide.range, range), "this weight is gathered only in the compute type");
  return cut_out(wide.whole, wide.range, range);
}

at::Tensor Unit::whole_compute(Range range) const {
  const Stretch& narrow = weights_.back();
  TORCH_CHECK(covers(narrow.range, range), "this weight is not gathered in the compute type");
  return cut_out(narrow.whole, narrow.range, range);
}

at::Tensor Unit::whole_grad(Range range) const {
  for (const Gradient& gradient : gradients_) {
    if (covers(gradient.range, range)) return cut_out(gradient.whole, gradient.range, range);
  }
  return {};
}

Buffers Unit::kept(Range range) const {
  const Range part = own_part(range);
  Buffers buffers{cut_out(master_, own_, part), cut_out(compute_, own_, part)};
  for (const Gradient& gradient : gradients_) {
    if (covers(gradient.range, range)) {
      buffers.grad = cut_out(gradient.kept, own_part(gradient.range), part);
    }
  }
  return buffers;
}

void Unit::prefetch() {
  if (!scatters() || std::exchange(fetched_, true)) return;
  const Activity activity("gathered weights");
  for (auto& [range, whole, pending] : weights_) {
    take_memory(whole);
    // Under another name, or autograd would take the refill for a change of what it has saved.
    const auto room = whole.variable_data();
    const Range part = own_part(range);
    cut_out(room, range, part).copy_(cut_out(master_, own_, part));
    pending = peers_.shard->all_gather(room, cuts_of(range));
  }
}

void Unit::fetch() {
  prefetch();
  for (Stretch& stretch : weights_) stretch.pending.wait();
}

void Unit::release() {
  if (!std::exchange(fetched_, false)) return;
  for (Stretch& stretch : weights_) {
    stretch.pending.wait();
    drop_memory(stretch.whole);
  }
}

void Unit::refresh() {
  release();
  compute_.copy_(master_);
}

void Unit::hold_gradient() {
  if (std::exchange(holds_whole_, true)) return;
  const Activity activity("gradients");
  for (const Gradient& gradient : gradients_) {
    take_memory(gradient.whole);
    // Unlike zero_, fill_ runs on all threads.
    gradient.whole.fill_(0);
  }
}

void Unit::sum_copies() const {
  auto trained = copied_;
  std::erase_if(trained, [&](const Copied& tensor) { return !whole_grad(tensor.place).defined(); });
  if (trained.empty()) return;
  std::vector<int64_t> sizes;
  sizes.reserve(trained.size());
  for (const Copied& tensor : trained) sizes.push_back(tensor.whole_size);
  // Each member adds zeros for the elements that it lacks.
  const auto sums = tensors::zeros({std::reduce(sizes.begin(), sizes.end())}, options_->weight_type,
                                   options_->device);
  const auto wholes = sums.split_with_sizes(sizes);
  for (size_t index = 0; index < trained.size(); ++index) {
    put(trained[index].part, whole_grad(trained[index].place), wholes[index]);
  }
  options_->groups.tensor->all_reduce(sums, parallel::Reduction::kSum).wait();
  for (size_t index = 0; index < trained.size(); ++index) {
    whole_grad(trained[index].place).copy_(take(trained[index].part, wholes[index]));
  }
}

void Unit::start_reduction(bool last) {
  last_ = last;
  scattering_ = scatters();
  if (scattering_ || last) sum_copies();
  for (Gradient& gradient : gradients_) {
    if (scattering_) {
      gradient.pending = peers_.shard->reduce_scatter(gradient.whole, cuts_of(gradient.range));
    } else if (last) {
      gradient.pending = peers_.replicate->all_reduce(gradient.kept, parallel::Reduction::kSum);
    }
  }
}

void Unit::finish_scatter() {
  if (!std::exchange(scattering_, false)) return;
  const Activity activity("gradients");
  for (Gradient& gradient : gradients_) {
    gradient.pending.wait();
    const auto sum = cut_out(gradient.whole, gradient.range, own_part(gradient.range));
    if (holds_kept_) {
      gradient.kept.add_(sum.to(options_->home()));
    } else {
      take_memory(gradient.kept);
      gradient.kept.copy_(sum);
    }
    drop_memory(gradient.whole);
    if (!last_) continue;
    gradient.pending = peers_.replicate->all_reduce(gradient.kept, parallel::Reduction::kSum);
  }
  holds_whole_ = false;
  holds_kept_ = true;
}

void Unit::finish_reduction() {
  finish_scatter();
  for (Gradient& gradient : gradients_) gradient.pending.wait();
}

void Unit::drop_gradient() {
  for (const Gradient& gradient : gradients_) {
    drop_memory(gradient.whole);
    drop_memory(gradient.kept);
  }
  holds_whole_ = holds_kept_ = false;
}

}  // namespace ingot::params
