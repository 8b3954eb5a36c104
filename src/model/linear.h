#pragma once

#include <string>

#include "model/pass.h"
#include "ops/linear.h"

namespace ingot::model {

/// A projection of a model.
struct Linear {
  std::string name;
  ops::Projection projection;

  /// With its adapters' dropout as this pass has it.
  ops::Projection in(const Pass& pass) const {
    ops::Projection seeded = projection;
    for (ops::LowRank& adapter : seeded.adapters) {
      adapter.dropout = pass.dropout(adapter.dropout.rate, name + std::to_string(adapter.first));
    }
    return seeded;
  }

  at::Tensor operator()(const at::Tensor& x, const Pass& pass) const {
    return pass.ops->linear(x, in(pass));
  }
};

}  // namespace ingot::model
