#pragma once

#include "config/keys.h"

namespace ingot::model {

/// The tokens over which the auxiliary loss asks for balance.
enum class AuxScope { kStep, kRow };

inline std::vector<std::string> spellings(AuxScope /*tag*/) { return {"step", "row"}; }

/// The keys of `train` that spread tokens over experts.
struct BalanceConfig {
  AuxScope router_aux_scope = AuxScope::kStep;
  double router_bias_rate = 0.001;

  /// Whether a gradient needs the counts of the whole step.
  bool looks_ahead(double aux_weight) const {
    return aux_weight > 0 && router_aux_scope == AuxScope::kStep;
  }

  void describe(config::Keys& key) {
    key("router_aux_scope", router_aux_scope,
        "What the experts' auxiliary loss balances: all rows of a step, which takes one more "
        "forward "
        "pass where there are several micro-batches; or each row by itself.");
    key("router_bias_rate", router_bias_rate,
        "How far a step moves a router's bias towards the experts with few tokens; 0 holds it.")
        .at_least(0);
  }
};

}  // namespace ingot::model
