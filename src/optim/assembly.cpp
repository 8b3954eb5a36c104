#include "optim/assembly.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/mul.h>

namespace ingot::optim {

void Assembly::start_gather(double scale, const at::Tensor& whole, Parcels& parcels) {
  const auto grad = [&] { return parameter_->kept.grad.to(at::kFloat); };
  if (rank_ != root_) {
    if (parameter_->supplies(rank_, root_)) parcels.sends.push_back({root_, grad() * scale});
    return;
  }
  for (const auto& [rank, part, piece] : parameter_->keepers()) {
    if (!parameter_->supplies(rank, root_)) continue;
    auto& [selection, values] = parts_[parameter_->mesh.place(rank).part];
    if (!values.defined()) {
      selection = part;
      values = part.is_all() ? whole : whole.new_empty({part.count_before(whole.numel())});
    }
    auto room = values.narrow(0, piece.first, piece.size);
    if (rank == root_) {
      at::mul_out(room, grad(), scale);
    } else {
      parcels.receives.push_back({rank, room});
    }
  }
}

void Assembly::finish_gather(const at::Tensor& whole) {
  for (const auto& [member, part] : std::exchange(parts_, {}))
    params::put(part.first, part.second, whole);
}

at::Tensor Assembly::start_scatter(const at::Tensor& whole, Parcels& parcels) const {
  const at::Tensor& master = parameter_->kept.master;
  auto own = master.new_empty({rank_ == root_ ? 0 : master.numel()}, at::kFloat);
  if (rank_ != root_) {
    if (parameter_->is_kept_by(rank_)) parcels.receives.push_back({root_, own});
    return own;
  }
  std::map<int64_t, at::Tensor> parts;
  for (const auto& [rank, part, piece] : parameter_->keepers()) {
    at::Tensor& values = parts[parameter_->mesh.place(rank).part];
    if (!values.defined()) values = params::take(part, whole);
    const auto theirs = values.narrow(0, piece.first, piece.size);
    if (rank == root_) {
      own = theirs;
    } else {
      parcels.sends.push_back({rank, theirs});
    }
  }
  return own;
}

}  // namespace ingot::optim
