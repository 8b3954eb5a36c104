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

at::Tensor summed(const at::Tensor& share, Group& group) {
  auto sum = own_copy(share);
  group.all_reduce(sum.view(-1), parallel::Reduction::kSum).wait();
  return sum;
}

at::Tensor grad_or_zeros(const at::Tensor& grad, const at::Tensor& like, int64_t rows) {
  return grad.defined() ? grad : room_for_rows(like, rows).zero_();
}

}  // namespace

/// There and back again: the way back of a gather is a scatter, and the reverse.
struct Transit::Trip {
  Group* group;
  Cuts cuts;
  bool gathers;
  at::Tensor all;
  parallel::Pending pending;

  void set_out(const at::Tensor& rows) {
    if (gathers) {
      all = room_for_rows(rows, cuts.back());
      rows_of(all, cuts, group->rank()).copy_(rows.variable_data());
      pending = group->all_gather(all.view(-1), in_elements(cuts, all));
    } else {
      all = own_copy(rows);
      pending = group->reduce_scatter(all.view(-1), in_elements(cuts, all));
    }
  }

  at::Tensor arrive() {
    pending.wait();
    auto rows = std::exchange(all, {});
    const bool gathered = std::exchange(gathers, !gathers);
    return gathered ? rows : rows_of(rows, cuts, group->rank()).clone();
  }
};

Transit::Transit(const at::Tensor& rows, Group& group, Cuts cuts, bool gathers) : link_(rows) {
  if (group.size() == 1) return;
  trip_ = std::make_shared<Trip>(Trip{&group, std::move(cuts), gathers});
  trip_->set_out(rows);
  link_ = differentiable({rows}, {room_for_rows(rows.variable_data(), 0)},
                         [trip = trip_](const Tensors&) { return Tensors{trip->arrive()}; })[0];
}

Transit Transit::gather(const at::Tensor& own, Group& group, Cuts cuts) {
  return {own, group, std::move(cuts), /*gathers=*/true};
}

Transit Transit::scatter_sum(const at::Tensor& share, Group& group, Cuts cuts) {
  return {share, group, std::move(cuts), /*gathers=*/false};
}

at::Tensor Transit::arrived() && {
  if (!trip_) return std::move(link_);
  const auto rows = trip_->arrive();
  const auto backward = [trip = trip_, none = raw(link_),
                         count = rows.size(0)](const Tensors& grads) {
    trip->set_out(grad_or_zeros(grads[0], none, count));
    return Tensors{none};
  };
  return differentiable({link_}, {rows}, backward)[0];
}

at::Tensor sum_over(const at::Tensor& share, Group& group) {
  if (group.size() == 1) return share;
  const auto backward = [&group, shape = share.sizes().vec(), type = share.scalar_type(),
                         device = share.device()](const Tensors& grads) {
    return Tensors{
        summed(grads[0].defined() ? grads[0] : tensors::zeros(shape, type, device), group)};
  };
  return differentiable({share}, {summed(share, group)}, backward)[0];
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
      grads[index] = grad_or_zeros(grads[index], empty[index], received.back());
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
