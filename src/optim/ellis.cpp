// ELLIS Adam, the optimizer of the depth-recurrent models of Geiping, McLeish and others.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "config/changes.h"
#include "optim/algorithm.h"

namespace ingot::optim {
namespace {

struct EllisStep {
  ops::Adam adam;
  double first_correction;
};

EllisStep ellis_step(const Span& span, const Update& update) {
  const Hyper& hyper = update.hyper;
  const EllisKeys& keys = hyper.ellis;
  const auto earlier = static_cast<double>(update.count - 1);
  auto betas = hyper.betas;
  if (keys.beta2_poly) betas[1] = earlier / (earlier + *keys.beta2_poly);
  std::array corrections{bias_correction(betas[0], update.count),
                         bias_correction(betas[1], update.count)};
  for (size_t moment = 0; keys.debias_betas && moment < betas.size(); ++moment) {
    betas[moment] = (betas[moment] - std::pow(betas[moment], update.count)) / corrections[moment];
    corrections[moment] = 1;
  }
  // Starting from g and g² is forgetting the zeros.
  if (keys.running_init && update.count == 1) betas = {0, 0};

  const double eps = hyper.eps.value();
  const bool nesterov = hyper.nesterov.value();
  return {{.m = span.find(kMomentum),
           .v = span.state.at("v"),
           .beta1 = betas[0],
           .beta2 = betas[1],
           .grad_scale = update.grad_scale,
           .m_share = nesterov ? betas[0] : 1,
           .grad_share = nesterov ? 1 - betas[0] : 0,
           .v_floor = keys.update_clipping ? eps * eps : 0,
           .v_offset = !keys.atan && keys.eps_in_sqrt ? eps * eps * corrections[1] : 0,
           .root_scale = 1 / std::sqrt(corrections[1]),
           .eps = keys.atan || keys.eps_in_sqrt ? 0 : eps,
           .atan = keys.atan},
          corrections[0]};
}

at::Tensor measure_ellis(const Span& span, const Update& update) {
  const EllisKeys& keys = update.hyper.ellis;
  if (!keys.update_clipping && !keys.update_norm_floor) return {};
  return update.ops.adam_sums(span.buffers.grad, ellis_step(span, update).adam,
                              keys.update_norm_floor.has_value());
}

void apply_ellis(const Span& span, const Update& update) {
  const EllisKeys& keys = update.hyper.ellis;
  const auto [adam, correction] = ellis_step(span, update);
  double step = update.lr() / correction;
  if (keys.update_clipping) {
    step /= std::max(1.0, std::sqrt(update.sums[0] / static_cast<double>(update.size)));
  }
  if (keys.update_norm_floor) step /= std::max(std::sqrt(update.sums[1]), *keys.update_norm_floor);
  // A rate of 0 holds a tensor still, as under the other rules.
  const double pace = keys.independent_decay && update.lr() > 0 ? update.rate_factor : update.lr();
  update.ops.adam(span.buffers, adam,
                  descent_of(span, update, step, pace * update.hyper.weight_decay.value()));
}

void check_ellis(const Hyper& hyper, const std::string& prefix) {
  constexpr double kRuinousDecay = 0.02;
  if (hyper.ellis.atan && hyper.ellis.eps_in_sqrt)
    config::warn_idle(prefix + "eps_in_sqrt", "atan is on");
  if (hyper.ellis.atan && !hyper.ellis.update_clipping && hyper.eps != ellis().eps)
    config::warn_idle(prefix + "eps", "under atan, ELLIS reads it only for update_clipping");
  if (hyper.ellis.independent_decay && hyper.weight_decay > kRuinousDecay) {
    console::warn(prefix +
                  "weight_decay is very large: under ELLIS it is the share of a weight that is "
                  "lost in one step, and is usually 1e-4");
  }
  if (!hyper.ellis.beta2_poly || !hyper.ellis.debias_betas) return;
  throw InputError({.key = prefix + "beta2_poly",
                    .cause = "debias_betas is set too, and both replace the second beta",
                    .fix = "keep one of them"});
}

}  // namespace

void EllisKeys::describe(config::Keys& key) {
  key("running_init", running_init, "ELLIS: start the moments from the first gradient.");
  key("debias_betas", debias_betas, "ELLIS: correct the bias through each step's betas.");
  key("beta2_poly", beta2_poly, "ELLIS: with a value q, beta2 at update t is (t-1)/(t-1+q).")
      .above(0);
  key("update_clipping", update_clipping,
      "ELLIS: divide a tensor's step by the root of its mean g^2/v, where that is above 1.");
  key("atan", atan, "ELLIS: take atan2 of the moments, in place of their quotient.");
  key("eps_in_sqrt", eps_in_sqrt, "ELLIS without atan: add eps^2 under the root.");
  key("update_norm_floor", update_norm_floor,
      "ELLIS: divide a tensor's update by its norm, or by this if that is smaller.")
      .above(0);
  key("independent_decay", independent_decay,
      "ELLIS: weight_decay is the share lost in a step at the peak rate, whatever that is.");
}

Algorithm ellis() {
  return {.name = "ellis",
          .keys = keys_of<EllisKeys>({"betas", "eps", "nesterov"}),
          .default_rate = [](double rate) { return rate; },
          .eps = 1e-6,
          .weight_decay = 1e-4,
          .check = check_ellis,
          .state = adam_state,
          .measure = measure_ellis,
          .apply = apply_ellis};
}

}  // namespace ingot::optim
