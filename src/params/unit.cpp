#include "params/unit.h"

#include <algorithm>

#include "base/activity.h"
#include "params/tensors.h"

namespace ingot::params {
namespace {

// These swap the storage's pointer, so that every view follows.
void drop_memory(const at::Tensor& flat) {
  flat.storage().set_data_ptr_noswap(c10::DataPtr(nullptr, flat.device()));
}

void take_memory(const at::Tensor& flat) {
  const c10::Storage& storage = flat.storage();
  storage.set_data_ptr_noswap(storage.allocator()->allocate(storage.nbytes()));
}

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
    if (one_type || spec.role == Role::kVector || spec.role == Role::kEmbedding) {
      extend(readings.wide, place);
    }
    if (!one_type && spec.multiplies()) extend(readings.narrow, place);
  }
  return readings;
}

std::vector<Range> trained_ranges(const UnitSpec& unit, const Names& frozen) {
  std::vector<Range> ranges;
  Range place;
  for (const auto& spec : unit) {
    place = {place.end(), spec.size()};
    const auto needs_it = [&](const ParameterSpec& other) {
      const bool joined = &other == &spec || (!spec.stack.empty() && other.stack == spec.stack);
      return joined && !frozen.contains(other.name);
    };
    if (std::ranges::none_of(unit, needs_it)) continue;
    if (ranges.empty() || ranges.back().end() != place.first) ranges.emplace_back();
    extend(ranges.back(), place);
  }
  return ranges;
}

Unit::Unit(const UnitSpec& spec, const StoreOptions& options) : options_(&options) {
  const Range all{0, parameter_count(spec)};
  const int64_t rank = options.groups.shard->rank();
  cuts_ = parallel::even_cuts(all.size, options.groups.shard->size());
  own_ = {cuts_[rank], cuts_[rank + 1] - cuts_[rank]};
  master_ = compute_ = tensors::empty({own_.size}, options.weight_type, options.home());
  const bool one_type = options.compute_type == options.weight_type;
  if (!options.scatters()) {
    if (!one_type) compute_ = tensors::empty({all.size}, options.compute_type, options.device);
    weights_ = {{all, master_}, {all, compute_}};
    return;
  }
  const auto [wide, narrow] = readings_of(spec, one_type);
  weights_.push_back({wide, without_memory(wide.size, options.weight_type, options.device)});
  if (one_type) return;
  weights_.push_back({narrow, without_memory(narrow.size, options.compute_type, options.device)});
}

void Unit::train(const std::vector<Range>& ranges) {
  gradients_.clear();
  holds_whole_ = holds_kept_ = false;
  const at::ScalarType type = options_->weight_type;
  for (const Range range : ranges) {
    const auto whole = without_memory(range.size, type, options_->device);
    gradients_.push_back({{range, whole},
                          options_->scatters()
                              ? without_memory(own_part(range).size, type, options_->home())
                              : whole});
  }
}

Range Unit::own_part(Range range) const {
  const int64_t first = std::max(range.first, own_.first);
  return {first, std::max<int64_t>(std::min(range.end(), own_.end()) - first, 0)};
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
  if (!options_->scatters() || std::exchange(fetched_, true)) return;
  const Activity activity("gathered weights");
  for (auto& [range, whole, pending] : weights_) {
    take_memory(whole);
    // Under another name, or autograd would take the refill for a change of what it has saved.
    const auto room = whole.variable_data();
    const Range part = own_part(range);
    cut_out(room, range, part).copy_(cut_out(master_, own_, part));
    pending = options_->groups.shard->all_gather(room, cuts_of(range));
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

void Unit::start_reduction(bool last) {
  const parallel::Groups& groups = options_->groups;
  last_ = last;
  scattering_ = options_->scatters();
  for (Gradient& gradient : gradients_) {
    if (scattering_) {
      gradient.pending = groups.shard->reduce_scatter(gradient.whole, cuts_of(gradient.range));
    } else if (last) {
      gradient.pending = groups.replicate->all_reduce(gradient.kept, parallel::Reduction::kSum);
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
    gradient.pending =
        options_->groups.replicate->all_reduce(gradient.kept, parallel::Reduction::kSum);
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
