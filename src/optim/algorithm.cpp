#include "optim/algorithm.h"

#include <algorithm>
#include <cmath>

namespace ingot::optim {

const std::vector<Algorithm>& algorithms() {
  static const std::vector<Algorithm> table = [] {
    std::vector<Algorithm> all{adamw(), muon(), ellis(), shampoo(), caspr(), kron()};
    for (const auto& added : extend::added_optimizers().all) all.push_back(added_algorithm(added));
    return all;
  }();
  return table;
}

const Algorithm& algorithm_named(const std::string& name) {
  const auto& table = algorithms();
  return table.at(std::ranges::find(table, name, &Algorithm::name) - table.begin());
}

std::vector<StateSpec> momentum_state(const Dims& shape, const Hyper& hyper, double beta) {
  if (beta == 0) return {};
  return {{kMomentum, shape, hyper.momentum_dtype ? hyper.momentum_dtype : hyper.state_dtype}};
}

double bias_correction(double beta, int64_t count) { return 1 - std::pow(beta, count); }

at::Tensor Span::find(const std::string& name) const {
  return state.contains(name) ? state.at(name) : at::Tensor();
}

ops::Descent descent_of(const Span& span, const Update& update, double step, double decay) {
  return {.step = step,
          .decay = decay,
          .cautious = update.hyper.cautious,
          .z = span.find(kIterate),
          .beta = update.hyper.averaging_beta,
          .share = update.averaging_share};
}

}  // namespace ingot::optim
