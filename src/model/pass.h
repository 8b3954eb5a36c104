#pragma once

#include <string_view>
#include <vector>

#include "base/random.h"
#include "model/activation_sizes.h"
#include "model/team.h"
#include "model/tokens.h"

namespace ingot::model {

class Balance;

/// What all parts of the model share in one pass. Cheap to copy.
struct Pass {
  const ops::OpSet* ops;
  at::ScalarType type;  // of products
  const Tokens* tokens;
  const Team* team;
  std::span<const ops::Angles> angles;  // for each of the model's ropes
  std::span<const Random> row_noise;    // for each row of a batch that is trained on; else empty
  ops::Keep mlp_keeps = ops::Keep::kProjections;
  ActivationSizes* sizes = nullptr;
  Balance* balance = nullptr;
  bool repeats = false;  // a recomputation
  size_t visit = 0;      // how many blocks have run before this one
  Team::Runs chunk;      // the tokens at hand in a branch, if not all

  /// The pass of the team's work on these tokens.
  Pass on(Team::Runs some) const;
  /// The chunk's rows of what has one for each token.
  at::Tensor at_hand(const at::Tensor& all) const;

  /// Off outside training. `site` tells a block's dropouts apart.
  ops::Dropout dropout(double rate, std::string_view site, int64_t first_column = 0) const;
  /// The same for this rank's tokens of the stream, and applied to them.
  ops::Dropout stream_dropout(double rate, std::string_view site) const;
  at::Tensor drop(const at::Tensor& x, double rate, std::string_view site) const;
  /// Of x in any type.
  at::Tensor normed(const at::Tensor& x, const ops::Norm& norm) const;
};

}  // namespace ingot::model
