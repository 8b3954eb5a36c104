#pragma once

#include "params/slice.h"
#include "params/unit.h"

namespace ingot::params {

/// A rank that keeps a piece of a parameter, which may be empty.
struct Keeper {
  int64_t rank;
  Selection part;  // of the whole: what its member of the tensor group has
  Range piece;     // of that
};

/// A tensor of a store. A tensor group cuts it into parts, and a shard group each part into pieces.
struct Parameter {
  ParameterSpec spec;                // of the whole
  parallel::Mesh mesh;               // as its kind sees it
  std::vector<parallel::Cuts> cuts;  // of each part

  // On this rank.
  size_t unit;
  int64_t offset;                   // of the part in its unit
  std::vector<int64_t> part_shape;  // with no rows if it is another rank's expert
  Selection part;
  int64_t first;  // of the piece, in the part
  Buffers kept;   // the piece: flat, and perhaps empty
  /// What no lower rank has of the piece, and so is counted and saved here.
  std::vector<Range> counted;

  bool is_trained() const { return kept.grad.defined(); }
  Range place() const;
  /// An index for the piece's first element on which all of its copies agree: the true one, unless
  /// the part is scattered over the tensor.
  int64_t first_index() const;

  /// Of `values`, which are shaped like the piece.
  Slice slice(std::string name, const at::Tensor& values) const;
  std::vector<Slice> counted_slices(const std::string& name, const at::Tensor& values) const;
  at::Tensor counted_part(const at::Tensor& values) const;

  bool is_kept_by(int64_t rank) const;
  std::vector<Keeper> keepers() const;
  /// Whether `rank` is among the keepers near `root` that together have all of it.
  bool supplies(int64_t rank, int64_t root) const;
};

}  // namespace ingot::params
