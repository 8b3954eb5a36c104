#include "model/delivery.h"

#include <ATen/TensorOperators.h>

#include "params/tensors.h"

namespace ingot::model {

Delivery::Delivery(Routed own, parallel::Group& group, int64_t experts_each)
    : own_(std::move(own)), group_(&group) {
  if (group.size() == 1) return;
  // [members, N, k]: the choices as each member counts its experts.
  const auto seen = own_.choices -
                    tensors::indices(group.size(), own_.x.device()).view({-1, 1, 1}) * experts_each;
  const auto is_theirs = (seen >= 0).logical_and(seen < experts_each);
  const auto goes = is_theirs.any(2);
  const auto counts = goes.sum(1).cpu();
  for (const int64_t count : std::span(counts.const_data_ptr<int64_t>(), counts.numel())) {
    sent_.push_back(sent_.back() + count);
  }
  received_ = ops::cuts_to_receive(group, sent_);
  const auto journeys = goes.view(-1).nonzero().view(-1);
  travellers_ = journeys.remainder(own_.x.size(0));
  shuffle_.emplace(ops::Tensors{own_.x.index_select(0, travellers_),
                                seen.where(is_theirs, -1).flatten(0, 1).index_select(0, journeys),
                                own_.weights.index_select(0, travellers_)},
                   group, sent_, received_);
}

at::Tensor Delivery::answer(const std::function<at::Tensor(const Routed&)>& work) && {
  if (!shuffle_) return work(own_);
  const ops::Tensors guests = std::move(*shuffle_).arrived();
  const auto results =
      ops::Shuffle({work({guests[0], guests[1], guests[2]})}, *group_, received_, sent_).arrived();
  return own_.x.new_zeros(own_.x.sizes(), at::kFloat)
      .index_add_(0, travellers_, results[0].to(at::kFloat))
      .to(own_.x.scalar_type());
}

}  // namespace ingot::model
