#pragma once

#include <ATen/core/Tensor.h>

#include <span>

namespace ingot::ops {

/// The N = B * T tokens of a pass, cut for a kernel that takes sequences of varying length.
struct Spans {
  at::Tensor starts;  // [count + 1]  int32; the last is N
  int64_t longest = 0;
  /// Such kernels pay dearly for each span, so neighbouring documents of one token, as padding is,
  /// share one. Their results must then be replaced: [N] bool, or undefined if there are none.
  at::Tensor alone;

  int64_t count() const { return starts.numel() - 1; }
};

/// Which keys a query sees: its own and the `positions` before it, in its row, within the window.
/// Cheap to copy, and never waits for the device.
class Mask {
 public:
  /// `positions` is [rows, T] and restarts at 0 where a document does. `window` is the most keys
  /// that a query sees; 0 is no limit.
  Mask(std::span<const int32_t> positions, int64_t rows, at::Device device, int64_t window = 0);

  /// The same, with at most this many keys too; 0 is no further limit.
  Mask within(int64_t window) const;

  int64_t rows() const { return positions_.size(0); }
  int64_t length() const { return positions_.size(1); }
  int64_t window() const { return window_; }
  const at::Tensor& positions() const { return positions_; }  // [B, T]  int32
  const Spans& spans() const { return spans_; }

  /// The first column that any row's query sees, from column `query` on.
  int64_t first_key(int64_t query) const;

  /// How many keys the queries see in all.
  int64_t visible_pairs() const;

  /// [B, Q, S] bool: where the queries of columns [Q] do not see the keys of columns [S].
  at::Tensor hidden(const at::Tensor& queries, const at::Tensor& keys) const;

 private:
  at::Tensor host_positions_;
  at::Tensor positions_;
  int64_t window_;
  Spans spans_;
};

}  // namespace ingot::ops
