#pragma once

#include <string>

#include "model/pass.h"
#include "ops/linear.h"

namespace ingot::model {

/// A projection of a model, or this rank's part of it.
struct Linear {
  ops::Projection projection;
  std::vector<std::string> sites;  // of its adapters' dropout
  bool on_stream = false;          // its input has only this rank's tokens

  /// With its adapters' dropout as this pass has it.
  ops::Projection in(const Pass& pass) const {
    ops::Projection seeded = projection;
    for (size_t index = 0; index < sites.size(); ++index) {
      ops::Dropout& dropout = seeded.adapters[index].dropout;
      dropout = on_stream ? pass.stream_dropout(dropout.rate, sites[index])
                          : pass.dropout(dropout.rate, sites[index], dropout.first_column);
    }
    return seeded;
  }

  at::Tensor operator()(const at::Tensor& x, const Pass& pass) const {
    return pass.ops->linear(x, in(pass));
  }
};

}  // namespace ingot::model
