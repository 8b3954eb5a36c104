#pragma once

#include "base/json.h"
#include "model/balance_config.h"
#include "model/shape.h"
#include "ops/router.h"
#include "params/store.h"

namespace ingot::model {

/// Counts where the tokens of one step go, and evens that out: by the gradient of an auxiliary
/// loss, and by moving the routers' biases. Neither depends on micro-batches or ranks.
class Balance {
 public:
  /// `step_rows` are those of all ranks. The shape and the store must outlive it.
  Balance(const Shape& shape, const params::Store& store, const BalanceConfig& config,
          int64_t step_rows);

  /// Whether the gradient needs the counts of the whole step. Several passes must then first be
  /// made forward alone.
  bool looks_ahead() const;

  /// These three enclose each forward pass. After the `last` of a step the ranks add up their
  /// counts, and later passes are not counted. A negative choice is padding.
  void begin_pass(int64_t rows);
  void count(int64_t layer, const ops::Routes& routes);
  void end_pass(bool last);

  /// The routes' weights, whose backward pass also gives the scores the auxiliary loss's gradient.
  at::Tensor steer(const ops::Routes& routes) const;

  /// These three follow the step's passes. The first two wait for the device.
  Json metrics() const;
  /// Adds the step's choices to those of the steps before, and gives the metrics of the sums.
  /// `choices` is flat, [sparse layers, E], or at the start empty.
  Json add_to(std::vector<int64_t>& choices) const;
  /// Of the routers that are trained.
  void move_biases() const;

 private:
  const ExpertShape& experts() const { return shape_->experts.value(); }
  /// [sparse layers, E], on the host.
  at::Tensor sparse_choices() const;
  at::Tensor shares_of(const ops::Routes& routes) const;
  /// For sums [scopes, E] of choices and shares: adds to the loss, and sets its gradient.
  void weigh(const at::Tensor& choices, const at::Tensor& shares, int64_t step_scopes);

  const Shape* shape_;
  const params::Store* store_;
  BalanceConfig config_;
  int64_t step_rows_;
  bool counts_ = true;

  // All in fp64, on the device.
  at::Tensor totals_;       // flat: the next three, which one collective adds up
  at::Tensor choices_;      // [L, E]
  at::Tensor shares_;       // [1, E]
  at::Tensor loss_;         // [1]
  at::Tensor row_choices_;  // [B, E] of this pass, over its layers
  at::Tensor row_shares_;
  at::Tensor slope_;  // [B or 1, E] fp32: of the weighted loss, by a token's shares
};

}  // namespace ingot::model
