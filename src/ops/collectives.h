#pragma once

#include "ops/autograd.h"
#include "parallel/group.h"

// Collectives that autograd can pass. In a group of one they return their input.
//
// Where all members hold the same tensor, each holds only a share of its gradient, and the true one
// is their sum. So whatever they compute alike from it needs no care, its weights included.
namespace ingot::ops {

/// Rows on their way among the members, until `arrived`. Backwards their gradient sets out where
/// they arrived, and is waited for where they set out: work in between hides both.
class Transit {
 public:
  /// From each member's rows to all of them. `cuts` are of rows.
  static Transit gather(const at::Tensor& own, parallel::Group& group, parallel::Cuts cuts);
  /// From each member's share of all rows to the sum of its own.
  static Transit scatter_sum(const at::Tensor& share, parallel::Group& group, parallel::Cuts cuts);

  at::Tensor arrived() &&;

 private:
  struct Trip;

  Transit(const at::Tensor& rows, parallel::Group& group, parallel::Cuts cuts, bool gathers);

  std::shared_ptr<Trip> trip_;  // null in a group of one
  at::Tensor link_;             // joins the two ends in the graph; in a group of one, the rows
};

/// From each member's share to the sum.
at::Tensor sum_over(const at::Tensor& share, parallel::Group& group);

/// An all-to-all of the rows of some tensors, which is under way until `arrived`.
class Shuffle {
 public:
  /// Member i gets the rows from sent[i] up to sent[i + 1] of each tensor, and what it sends
  /// becomes those from received[i] on.
  Shuffle(Tensors tensors, parallel::Group& group, parallel::Cuts sent, parallel::Cuts received);

  /// The gradients of those that are floating-point go back the same way.
  Tensors arrived() &&;

 private:
  parallel::Group* group_;
  parallel::Cuts sent_;
  parallel::Cuts received_;
  Tensors inputs_;
  Tensors outputs_;
  parallel::Pending pending_;
};

/// The `received` that answers each member's `sent`.
parallel::Cuts cuts_to_receive(parallel::Group& group, const parallel::Cuts& sent);

}  // namespace ingot::ops
