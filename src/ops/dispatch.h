#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

namespace ingot::ops {

/// Gives each slot of a routing a row, so that an expert's rows are neighbours, in the order of
/// their tokens.
///
/// A CPU's products are generated for one shape each. So there an expert's rows are cut into blocks
/// of a few sizes, and the last is filled up with rows that belong to no slot.
class Dispatch {
 public:
  struct Block {
    int64_t expert;
    int64_t first;
    int64_t count;

    at::Tensor of(const at::Tensor& by_row) const { return by_row.narrow(0, first, count); }
  };

  /// `choices` [N, k] are below `experts`, or negative for a slot without a row. Waits for their
  /// device.
  Dispatch(const at::Tensor& choices, int64_t experts);

  /// [N, k] the row of each slot. Those without one have the last row, which is in no block.
  const at::Tensor& rows() const { return rows_; }
  /// [R] the token of each row. A filler repeats one of its expert's.
  const at::Tensor& tokens() const { return tokens_; }
  /// From [N, k] to [R], with 0 for the fillers.
  at::Tensor by_row(const at::Tensor& by_slot) const;
  /// Memory for [R, width] like `like`, whose last row is 0. R depends only on the number of slots
  /// in use.
  at::Tensor room(const at::Tensor& like, int64_t width) const;

  /// One expert's blocks come in order, and those of several perhaps at once. Each call gives a
  /// block the same number of threads.
  void for_each_block(const std::function<void(const Block&)>& run) const;

 private:
  std::vector<std::vector<Block>> blocks_;  // of each expert that has any
  at::Tensor rows_;
  at::Tensor tokens_;
  at::Tensor slots_;  // [R]  N * k for a filler
};

}  // namespace ingot::ops
