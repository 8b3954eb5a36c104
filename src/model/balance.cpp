#include "model/balance.h"

#include <ATen/TensorOperators.h>
#include <c10/core/GradMode.h>

#include <algorithm>

#include "model/tensor_names.h"
#include "params/tensors.h"

namespace ingot::model {
namespace {

/// [N, 1].
at::Tensor is_padding(const ops::Routes& routes) { return routes.choices.narrow(1, 0, 1) < 0; }

/// Of fp64 counts [layers, E].
Json load_metrics(const at::Tensor& counts, const std::string& prefix) {
  constexpr double kDeadShare = 0.05;
  const auto load = counts / counts.mean(1, /*keepdim=*/true);
  Json fields = Json::object();
  for (const auto& [name, by_layer] :
       {std::pair{prefix + "max_violation", load.amax(1) - 1},
        {prefix + "cv", (load - 1).square().mean(1).sqrt()},
        {prefix + "dead", (load <= kDeadShare).to(at::kDouble).mean(1)}}) {
    fields[name] = by_layer.mean().item<double>();
    fields[name + "_min"] = by_layer.min().item<double>();
    fields[name + "_max"] = by_layer.max().item<double>();
  }
  return fields;
}

}  // namespace

Balance::Balance(const Shape& shape, const params::Store& store, const BalanceConfig& config,
                 int64_t step_rows)
    : shape_(&shape), store_(&store), config_(config), step_rows_(step_rows) {
  const int64_t count = experts().count;
  totals_ = tensors::zeros({(shape.depth() + 1) * count + 1}, at::kDouble, store.options().device);
  const auto parts = totals_.split_with_sizes({shape.depth() * count, count, 1});
  choices_ = parts[0].view({-1, count});
  shares_ = parts[1].view({1, count});
  loss_ = parts[2];
}

bool Balance::looks_ahead() const { return config_.looks_ahead(experts().aux_weight); }

at::Tensor Balance::shares_of(const ops::Routes& routes) const {
  const at::Tensor& scores = routes.scores;
  return experts().router.scoring == ops::Scoring::kSoftmax
             ? scores
             : scores / (scores.sum(1, /*keepdim=*/true) + 1e-20);
}

void Balance::begin_pass(int64_t rows) {
  row_choices_ = totals_.new_zeros({rows, experts().count});
  row_shares_ = totals_.new_zeros({rows, experts().count});
}

void Balance::count(int64_t layer, const ops::Routes& routes) {
  if (!counts_) return;
  const c10::NoGradGuard no_gradients;
  const int64_t rows = row_choices_.size(0);
  const auto slots = routes.choices.reshape({rows, -1});
  const auto chosen = totals_.new_zeros(row_choices_.sizes())
                          .scatter_add_(1, slots.clamp_min(0), (slots >= 0).to(at::kDouble));
  choices_[layer].add_(chosen.sum(0));
  row_choices_.add_(chosen);
  row_shares_.add_(shares_of(routes)
                       .masked_fill(is_padding(routes), 0)
                       .view({rows, -1, experts().count})
                       .sum(1, /*keepdim=*/false, at::kDouble));
}

void Balance::weigh(const at::Tensor& choices, const at::Tensor& shares, int64_t step_scopes) {
  const auto pairs = (choices.sum(1, /*keepdim=*/true) / experts().router.active).clamp_min(1);
  const auto slope = choices / pairs.square() * experts().count / step_scopes;
  loss_.add_((slope * shares).sum());
  // All members of a tensor group route the same tokens, and their gradients are summed.
  slope_ = (slope * experts().aux_weight / store_->options().groups.mesh.tensor).to(at::kFloat);
}

void Balance::end_pass(bool last) {
  if (!counts_) return;
  const bool by_row = config_.router_aux_scope == AuxScope::kRow;
  if (by_row) weigh(row_choices_, row_shares_, step_rows_);
  shares_.add_(row_shares_.sum(0));
  if (!last) return;
  counts_ = false;
  const parallel::Groups& groups = store_->options().groups;
  if (groups.tensor->rank() > 0) totals_.zero_();
  groups.all->all_reduce(totals_, parallel::Reduction::kSum).wait();
  if (!by_row) weigh(choices_.sum(0, /*keepdim=*/true), shares_, 1);
}

at::Tensor Balance::steer(const ops::Routes& routes) const {
  if (experts().aux_weight == 0) return routes.weights;
  const auto backward = [this, padding = is_padding(routes)](const ops::Tensors& grads) {
    const int64_t tokens = padding.size(0);
    const auto each =
        slope_.unsqueeze(1).expand({-1, tokens / slope_.size(0), -1}).reshape({tokens, -1});
    return ops::Tensors{each.masked_fill(padding, 0), grads[0]};
  };
  return ops::differentiable({shares_of(routes), routes.weights}, {ops::raw(routes.weights)},
                             backward)[0];
}

at::Tensor Balance::sparse_choices() const {
  std::vector<int64_t> sparse;
  for (int64_t layer = 0; layer < shape_->depth(); ++layer) {
    if (shape_->layers[layer].sparse) sparse.push_back(layer);
  }
  return choices_.cpu().index_select(0, tensors::from_values<int64_t>(sparse, at::kCPU));
}

Json Balance::metrics() const {
  Json fields = Json::object();
  if (!experts().biased || experts().aux_weight > 0)
    fields["router_aux_loss"] = loss_.cpu().item<double>();
  fields.update(load_metrics(sparse_choices(), "experts/"));
  return fields;
}

Json Balance::add_to(std::vector<int64_t>& choices) const {
  const auto sums = sparse_choices();
  choices.resize(sums.numel());
  sums.view(-1).add_(tensors::from_values<int64_t>(choices, at::kCPU));
  std::ranges::transform(std::span(sums.const_data_ptr<double>(), sums.numel()), choices.begin(),
                         [](double sum) { return static_cast<int64_t>(sum); });
  return load_metrics(sums, "experts/cumulative/");
}

void Balance::move_biases() const {
  // An adapter must go on fitting the model that it was made for.
  if (!experts().biased || config_.router_bias_rate == 0 || shape_->lora) return;
  const auto steps = (choices_.mean(1, /*keepdim=*/true) - choices_)
                         .sign()
                         .to(store_->options().home(), at::kFloat) *
                     config_.router_bias_rate;
  const auto moves = steps - steps.mean(1, /*keepdim=*/true);
  for (int64_t layer = 0; layer < shape_->depth(); ++layer) {
    const BlockNames names = block_names(*shape_, layer);
    if (!shape_->layers[layer].sparse || !store_->parameter(names.router()).is_trained()) continue;
    const params::Parameter& bias = store_->parameter(names.router_bias());
    bias.kept.master.add_(moves[layer]);
    store_->unit(bias.unit).refresh();
  }
}

}  // namespace ingot::model
