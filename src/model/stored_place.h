#pragma once

#include <optional>

#include "model/weight_files.h"
#include "params/spec.h"

namespace ingot::model {

/// Where a model's files have a parameter: in a tensor of this name and shape, from an index on.
struct StoredPlace {
  std::string name;
  std::vector<int64_t> shape;
  int64_t first = 0;
};

/// A model that was saved without its head has no root in its names, and transformers can save a
/// block's experts as two stacks.
std::optional<StoredPlace> stored_place(const WeightFiles& files,
                                        const params::ParameterSpec& spec);

}  // namespace ingot::model
