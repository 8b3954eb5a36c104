#include "ops/collectives.h"

#include <c10/util/accumulate.h>

#include "params/tensors.h"

namespace ingot::ops {
namespace {

using parallel::Cuts;
using parallel::Group;

at::Tensor rows_of(const at::Tensor& x, const Cuts& cuts, int64_t member) {
  return x.slice(0, cuts[member], cuts[member + 1]);
}

Cuts in_elements(Cuts rows, const at::Tensor& x) {
  for (int64_t& cut : rows) cut *= c10::multiply_integers(x.sizes().slice(1));
  return rows;
}

at::Tensor room_for_rows(const at::Tensor& like, int64_t rows) {
  auto shape = like.sizes().vec();
  shape[0] = rows;
  return like.new_empty(shape);
}

at::Tensor own_copy(const at::Tensor& x) {
  return x.variable_data().clone(at::MemoryFormat::Contiguous);
}

at::Tensor gathered(const at::Tensor& own, Group& group, const Cuts& cuts) {
  auto all = room_for_rows(own, cuts.back());
  rows_of(all, cuts, group.rank()).copy_(own.variable_data());
  group.all_gather(all.view(-1), in_elements(cuts, all)).wait();
  return all;
}

at::Tensor scattered(const at::Tensor& share, Group& group, const Cuts& cuts) {
  const auto sums = own_copy(share);
  group.reduce_scatter(sums.view(-1), in_elements(cuts, sums)).wait();
  return rows_of(sums, cuts, group.rank()).clone();
}

at::Tensor summed(const at::Tensor& share, Group& group) {
  auto sum = own_copy(share);
  group.all_reduce(sum.view(-1), parallel::Reduction::kSum).wait();
  return sum;
}

/// An op whose backward pass is one more collective.
at::Tensor with_way_back(const at::Tensor& input, const at::Tensor& output,
                         std::function<at::Tensor(const at::Tensor&)> back) {
  const auto backward = [back = std::move(back), shape = output.sizes().vec(),
                         type = output.scalar_type(),
                         device = output.device()](const Tensors& grads) {
    return Tensors{back(grads[0].defined() ? grads[0] : tensors::zeros(shape, type, device))};
  };
  return differentiable({input}, {output}, backward)[0];
}

}  // namespace

at::Tensor gather_rows(const at::Tensor& own, Group& group, const Cuts& cuts) {
  if (group.size() == 1) return own;
  return with_way_back(own, gathered(own, group, cuts), [&group, cuts](const at::Tensor& grad) {
    return scattered(grad, group, cuts);
  });
}

at::Tensor scatter_sum(const at::Tensor& share, Group& group, const Cuts& cuts) {
  if (group.size() == 1) return share;
  return with_way_back(
      share, scattered(share, group, cuts),
      [&group, cuts](const at::Tensor& grad) { return gathered(grad, group, cuts); });
}

at::Tensor sum_over(const at::Tensor& share, Group& group) {
  if (group.size() == 1) return share;
  return with_way_back(share, summed(share, group),
                       [&group](const at::Tensor& grad) { return summed(grad, group); });
}

Shuffle::Shuffle(Tensors tensors, Group& group, Cuts sent, Cuts received)
    : group_(&group),
      sent_(std::move(sent)),
      received_(std::move(received)),
      inputs_(std::move(tensors)) {
  std::vector<parallel::Parcel> sends;
  std::vector<parallel::Parcel> receives;
  for (const at::Tensor& input : inputs_) {
    const auto from = raw(input);
    const auto& to = outputs_.emplace_back(room_for_rows(from, received_.back()));
    for (int64_t member = 0; member < group.size(); ++member) {
      if (member == group.rank()) {
        rows_of(to, received_, member).copy_(rows_of(from, sent_, member));
      } else {
        sends.push_back({member, rows_of(from, sent_, member)});
        receives.push_back({member, rows_of(to, received_, member)});
      }
    }
  }
  pending_ = group.exchange(sends, receives);
}

Tensors Shuffle::arrived() && {
  pending_.wait();
  Tensors from;
  Tensors to;
  Tensors empty;  // to make zeros like
  for (size_t index = 0; index < inputs_.size(); ++index) {
    if (!inputs_[index].is_floating_point()) continue;
    from.push_back(inputs_[index]);
    to.push_back(outputs_[index]);
    empty.push_back(room_for_rows(to.back(), 0));
  }
  const auto backward = [empty, group = group_, sent = sent_, received = received_](Tensors grads) {
    for (size_t index = 0; index < grads.size(); ++index) {
      if (!grads[index].defined())
        grads[index] = room_for_rows(empty[index], received.back()).zero_();
    }
    return Shuffle(std::move(grads), *group, received, sent).arrived();
  };
  const Tensors joined = differentiable(from, to, backward);
  auto next = joined.begin();
  for (at::Tensor& output : outputs_) {
    if (output.is_floating_point()) output = *next++;
  }
  return std::move(outputs_);
}

Cuts cuts_to_receive(Group& group, const Cuts& sent) {
  Cuts one_each{0};
  std::vector<int64_t> counts;
  for (int64_t member = 0; member < group.size(); ++member) {
    one_each.push_back(member + 1);
    counts.push_back(sent[member + 1] - sent[member]);
  }
  const auto answers =
      Shuffle({tensors::from_values<int64_t>(counts, at::kCPU)}, group, one_each, one_each)
          .arrived()[0];
  Cuts received{0};
  for (const int64_t count : std::span(answers.const_data_ptr<int64_t>(), answers.numel())) {
    received.push_back(received.back() + count);
  }
  return received;
}

}  // namespace ingot::ops
