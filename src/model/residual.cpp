#include "model/residual.h"

#include <ATen/TensorOperators.h>

namespace ingot::model {

at::Tensor Stream::total() const { return pending.defined() ? sum + pending : sum; }

Residual::Residual(Inventory& inventory, const NormNames& names, std::string site)
    : dropout_(inventory.shape().residual_dropout), site_(std::move(site)) {
  const auto norm = [&](const std::string& name) {
    return name.empty() ? std::nullopt
                        : std::optional(inventory.norm(name, uncut(inventory.shape().width)));
  };
  before_ = norm(names.before);
  after_ = norm(names.after);
  of_sum_ = norm(names.of_sum);
  if (of_sum_) of_sum_->type = at::kFloat;  // its output is the stream
}

at::Tensor Residual::enter(Stream& stream, const Pass& pass) const {
  if (!before_) {
    stream = {stream.total()};
    return stream.sum.to(pass.type);
  }
  const auto entry = pass.ops->add_norm(stream.sum, stream.pending, *before_);
  stream = {.sum = entry.stream, .entry = entry};
  return entry.normed;
}

void Residual::leave(Stream& stream, at::Tensor branch, const Pass& pass) const {
  branch = ops::shed_until_backward(std::exchange(stream.entry, {}), branch);
  if (after_) branch = pass.normed(branch, *after_);
  stream.pending = pass.drop(branch, dropout_, site_);
  if (!of_sum_) return;
  stream = {pass.ops->add_norm(stream.sum, stream.pending.to(at::kFloat), *of_sum_).normed};
}

}  // namespace ingot::model
