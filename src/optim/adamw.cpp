// AdamW (Loshchilov and Hutter), as torch.optim.AdamW computes it, and with Optax's Nesterov form.
#include <cmath>

#include "optim/algorithm.h"

namespace ingot::optim {
namespace {

void apply_adamw(const Span& span, const Update& update) {
  const Hyper& hyper = update.hyper;
  const auto [beta1, beta2] = hyper.betas;
  const double correction = bias_correction(beta1, update.count);
  ops::Adam adam{.m = span.find(kMomentum),
                 .v = span.state.at("v"),
                 .beta1 = beta1,
                 .beta2 = beta2,
                 .grad_scale = update.grad_scale,
                 .m_share = 1 / correction,
                 .root_scale = 1 / std::sqrt(bias_correction(beta2, update.count)),
                 .eps = hyper.eps.value()};
  if (hyper.nesterov.value()) {
    adam.m_share = beta1 / bias_correction(beta1, update.count + 1);
    adam.grad_share = (1 - beta1) / correction;
  }
  update.ops.adam(span.buffers, adam,
                  descent_of(span, update, update.lr(), update.lr() * hyper.weight_decay.value()));
}

}  // namespace

std::vector<StateSpec> adam_state(const Dims& shape, const Hyper& hyper) {
  auto state = momentum_state(shape, hyper, hyper.betas[0]);
  state.push_back({"v", shape, hyper.state_dtype});
  return state;
}

Algorithm adamw() {
  return {.name = "adamw",
          .keys = {"betas", "eps", "nesterov"},
          .default_rate = [](double rate) { return rate; },
          .state = adam_state,
          .apply = apply_adamw};
}

}  // namespace ingot::optim
