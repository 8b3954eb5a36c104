#pragma once

#include <cstdint>
#include <string>

#include "config/types.h"

namespace ingot::model {

/// What the backward pass computes again, in place of keeping it. No choice changes a bit.
struct Recompute {
  int64_t every = 0;       // each n-th block keeps only its input; 0 is none
  bool selective = false;  // blocks keep attention's results, but not the MLP's projections

  static constexpr Recompute none() { return {}; }
  static constexpr Recompute only_mlp() { return {.selective = true}; }
  static constexpr Recompute full() { return {.every = 1}; }

  bool whole_block(int64_t layer) const { return every > 0 && layer % every == 0; }
  bool operator==(const Recompute&) const = default;
};

}  // namespace ingot::model

template <>
struct ingot::config::Codec<ingot::model::Recompute> {
  static std::string type() { return "none, selective, full or a number of blocks"; }
  static model::Recompute read(const Value& value, const std::string& key);
  static Value write(model::Recompute recompute);
};
