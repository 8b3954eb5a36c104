#include "model/experts.h"

#include <ATen/TensorOperators.h>
#include <fmt/format.h>

#include "model/balance.h"
#include "model/delivery.h"
#include "model/tensor_names.h"
#include "params/split.h"

namespace ingot::model {

Experts::Experts(Inventory& inventory, int64_t layer)
    : shape_(&inventory.shape()), layer_(layer), group_(inventory.groups().expert.get()) {
  const Shape& shape = *shape_;
  const ExpertShape& experts = shape.experts.value();
  const BlockNames names = block_names(shape, layer);
  auto router = inventory.matrix_spec(names.router(), {experts.count, shape.width},
                                      shape.init.usual * shape.init.depth_factor(layer));
  router.exact = true;
  router_ = inventory.tensor(router);
  if (experts.shared_width > 0)
    shared_.emplace(inventory, layer, names.mlp + "shared_experts", std::nullopt);
  const params::Range own =
      params::part_of(channels(experts.count), group_->rank(), group_->size());
  for (int64_t index = 0; index < experts.count; ++index) {
    const Mlp expert(inventory, layer, fmt::format("{}experts.{}", names.mlp, index),
                     params::ExpertIndex{index, experts.count});
    if (index >= own.first && index < own.end()) own_.push_back(expert.as_expert());
  }
  if (!experts.biased) return;
  bias_ = inventory
              .tensor({.name = names.router_bias(),
                       .shape = {experts.count},
                       .role = params::Role::kVector,
                       .kind = params::Kind::kStatistic})
              .value;
}

ops::Routes Experts::route(const at::Tensor& x, const Pass& pass) const {
  ops::Routes routes = pass.ops->route(x, router_, bias_, shape_->experts.value().router);
  if (const at::Tensor& padding = pass.tokens->padding(); padding.defined()) {
    routes.choices = routes.choices.masked_fill(padding, -1);
  }
  if (pass.balance == nullptr) return routes;
  if (!pass.repeats) pass.balance->count(layer_, routes);
  routes.weights = pass.balance->steer(routes);
  return routes;
}

at::Tensor Experts::operator()(const at::Tensor& x, const Pass& pass) const {
  const ops::Routes routes = route(x, pass);
  Delivery delivery({x, routes.choices, routes.weights}, *group_, std::ssize(own_));
  // While the tokens travel.
  const auto common = shared_ ? (*shared_)(x, pass) : at::Tensor();
  const auto sum = std::move(delivery).answer([&](const Routed& guests) {
    return pass.ops->experts(guests.x, guests.choices, guests.weights, own_,
                             mlp_options(*shape_, pass));
  });
  return shared_ ? sum + common : sum;
}

}  // namespace ingot::model
