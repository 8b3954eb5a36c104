#pragma once

#include <functional>
#include <optional>

#include "ops/collectives.h"

namespace ingot::model {

/// Tokens and where they go, as `ops::experts` takes them.
struct Routed {
  at::Tensor x;
  at::Tensor choices;
  at::Tensor weights;
};

/// Takes tokens to the members of an expert group that have their experts, and the results back. A
/// token travels to a member once, however many of its experts are there. All members must take
/// part, even with no token to send.
class Delivery {
 public:
  /// Starts to send. Each member has the next `experts_each`. Waits for the device, unless the
  /// group is of one.
  Delivery(Routed own, parallel::Group& group, int64_t experts_each);

  /// Runs `work` on what has come, with this member's experts counted from 0. Returns the sum of
  /// all members' results for the own tokens.
  at::Tensor answer(const std::function<at::Tensor(const Routed&)>& work) &&;

 private:
  Routed own_;
  parallel::Group* group_;
  at::Tensor travellers_;  // the own tokens for each member in turn
  parallel::Cuts sent_{0};
  parallel::Cuts received_;
  std::optional<ops::Shuffle> shuffle_;
};

}  // namespace ingot::model
