#include "model/expert_keys.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/units.h"

namespace ingot::model {
namespace {

void check_expert_choice(const ExpertKeys& keys) {
  const int64_t count = keys.num_experts;
  const int64_t active = keys.num_experts_per_tok;
  if (active > count) {
    throw InputError({.key = "model.num_experts_per_tok",
                      .cause = fmt::format("a token cannot choose {} of {} experts", active, count),
                      .fix = fmt::format("give at most {}, or raise model.num_experts", count)});
  }
  const int64_t group_size = count / keys.n_group;
  if (keys.n_group > 1 && (count % keys.n_group != 0 || group_size < 2)) {
    auto fitting = divisors(count);
    if (count > 1) std::erase(fitting, count);
    throw InputError({.key = "model.n_group",
                      .cause = fmt::format("{} experts do not form {} equal groups of two or more",
                                           count, keys.n_group),
                      .fix = fmt::format("use one of {}", fmt::join(fitting, ", "))});
  }
  if (keys.topk_group > keys.n_group) {
    throw InputError({.key = "model.topk_group",
                      .cause = fmt::format("a token cannot choose {} of {} groups", keys.topk_group,
                                           keys.n_group),
                      .fix = fmt::format("give at most {}, or raise model.n_group", keys.n_group)});
  }
  if (const int64_t eligible = keys.topk_group * group_size; eligible < active) {
    throw InputError(
        {.key = "model.topk_group",
         .cause = fmt::format("the chosen groups have {} experts, and a token needs {}", eligible,
                              active),
         .fix = fmt::format("give at least {}, or lower model.num_experts_per_tok",
                            ceil_div(active, group_size))});
  }
}

}  // namespace

void ExpertKeys::describe(config::Keys& key) {
  key("num_experts", num_experts,
      "Experts that take the place of a block's MLP; 0 is none. Also spelled num_local_experts and "
      "n_routed_experts.")
      .at_least(0)
      .at_most(1 << 12);
  key("num_experts_per_tok", num_experts_per_tok, "Those that a token chooses.")
      .at_least(1)
      .at_most(1 << 12);
  key("moe_intermediate_size", moe_intermediate_size,
      "Width of an expert; auto divides intermediate_size among those that a token passes, rounded "
      "up to a multiple of 16.")
      .at_least(1)
      .at_most(1 << 20);
  key("n_shared_experts", n_shared_experts,
      "Every token also passes an MLP of this many times that width.")
      .at_least(0)
      .at_most(1 << 8);
  key("first_k_dense_replace", first_k_dense_replace, "The blocks before this one keep their MLP.")
      .at_least(0);
  key("decoder_sparse_step", decoder_sparse_step, "So do all but each n-th.").at_least(1);
  key("mlp_only_layers", mlp_only_layers, "So do these, counted from 0.").at_least(0);
  key("scoring_func", scoring_func, "Turns the router's output into scores.");
  key("norm_topk_prob", norm_topk_prob,
      "Divide the scores of a token's experts by their sum, to give their weights.");
  key("routed_scaling_factor", routed_scaling_factor, "Then multiplies those weights.").above(0);
  key("n_group", n_group, "Experts form this many groups, each scored by the sum of its best two.")
      .at_least(1);
  key("topk_group", topk_group, "A token chooses within this many of the best groups.").at_least(1);
  key("router_bias", router_bias,
      "Choose by score plus a bias, which train.router_bias_rate moves to balance the load.");
  key("router_aux_loss_coef", router_aux_loss_coef,
      "Weight of the auxiliary loss that balances the load; 0 is none.")
      .at_least(0);
}

void ExpertKeys::apply(Shape& shape) {
  if (!is_on()) return;
  check_expert_choice(*this);
  const int64_t width = moe_intermediate_size.value_or(
      round_up(ceil_div(shape.mlp_width, num_experts_per_tok + n_shared_experts), 16));
  moe_intermediate_size = width;
  for (int64_t layer = first_k_dense_replace; layer < shape.depth(); ++layer) {
    shape.layers[layer].sparse =
        (layer + 1) % decoder_sparse_step == 0 && std::ranges::count(mlp_only_layers, layer) == 0;
  }
  if (std::ranges::none_of(shape.layers, &LayerShape::sparse)) return;
  shape.experts = ExpertShape{.count = num_experts,
                              .width = width,
                              .shared_width = n_shared_experts * width,
                              .router = {.active = num_experts_per_tok,
                                         .scoring = scoring_func,
                                         .normalizes = norm_topk_prob,
                                         .scale = routed_scaling_factor,
                                         .groups = n_group,
                                         .top_groups = topk_group},
                              .biased = router_bias,
                              .aux_weight = router_aux_loss_coef};
}

}  // namespace ingot::model
