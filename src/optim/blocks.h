#pragma once

#include "optim/algorithm.h"

// How Shampoo cuts a tensor into blocks.
namespace ingot::optim {

/// Without axes of length 1, and with neighbours fused from the left while their product is at most
/// `limit`. A limit of 0 changes nothing.
Dims merged_shape(const Dims& shape, int64_t limit);

/// Blocks of one shape, which can be worked on as a batch. An axis has whole blocks, and perhaps a
/// shorter one at its end, so a matrix has up to four regions.
struct Region {
  struct Axis {
    int64_t first;
    int64_t blocks;
    int64_t length;  // of a block
  };
  std::vector<Axis> axes;

  int64_t blocks() const;
  /// Of the whole tensor, as [blocks, length of each axis…].
  at::Tensor read(const at::Tensor& whole) const;
  void write(const at::Tensor& batch, const at::Tensor& whole) const;
};

std::vector<Region> regions_of(const Dims& shape, int64_t block_size);

/// sums ← decay·sums + share·(each block's contraction with itself over all axes but `axis`).
void add_grams(const at::Tensor& sums, double decay, double share, const at::Tensor& batch,
               int64_t axis);
/// For each block of a batch: its own symmetric matrix, applied along `axis`.
at::Tensor apply_along(const at::Tensor& matrices, const at::Tensor& batch, int64_t axis);

}  // namespace ingot::optim
