#pragma once

#include <vector>

#include "parallel/group.h"
#include "parallel/parallel_config.h"
#include "params/selection.h"
#include "params/spec.h"

namespace ingot::params {

/// Aligned views of the same parameters.
struct Buffers {
  at::Tensor master;   // what is trained and saved
  at::Tensor compute;  // `master` itself, or a rounded copy that products read
  at::Tensor grad;     // of the type of `master`; undefined if not trained

  /// Of flat buffers.
  Buffers narrow(int64_t first, int64_t size) const;
};

struct StoreOptions {
  at::Device device;
  at::ScalarType compute_type;

  at::ScalarType weight_type = at::kFloat;  // or the compute type
  parallel::Groups groups;
  parallel::ParallelConfig layout;

  /// Where a rank keeps its part of the weights.
  at::Device home() const { return layout.offload ? at::kCPU : device; }
};

/// What ops read of a unit in each type: norms, biases and lookups as trained, and products in the
/// compute type. Where the two types are one, `wide` is all of it.
struct Readings {
  Range wide;
  Range narrow;
};
Readings readings_of(const UnitSpec& unit, bool one_type);

/// The elements that need a gradient: those of each tensor that is not frozen, and of its stack.
std::vector<Range> trained_ranges(const UnitSpec& unit, const Names& frozen);

/// The flat buffers of one block, embedding or head, as far as this member of the tensor and expert
/// groups has it.
///
/// A rank keeps one piece of them. Ops see whole buffers, whose memory comes and goes: their views
/// last, but must not be touched meanwhile. Where nothing is scattered, the piece is the whole.
class Unit {
 public:
  /// `options` must outlive it.
  Unit(const UnitSpec& whole, const StoreOptions& options);

  /// With this rank's shapes.
  const UnitSpec& spec() const { return spec_; }

  /// Replaces the gradient's buffers.
  void train_all_but(const Names& frozen);
  bool is_trained() const { return !gradients_.empty(); }

  /// For ops; flat. The gradient is undefined outside the trained ranges.
  at::Tensor whole_master(Range range) const;
  at::Tensor whole_compute(Range range) const;
  at::Tensor whole_grad(Range range) const;
  /// The part of `range` that this rank keeps, which may be empty.
  Buffers kept(Range range) const;

  /// Starts to gather the whole weights, unless they are there or on their way.
  void prefetch();
  void fetch();
  void release();
  /// After a write to the kept masters by anything but an update.
  void refresh();

  /// Gives the whole gradient memory, and zeroes it, if it had none.
  void hold_gradient();
  /// Starts to add it to what the ranks keep. The step's `last` sum also covers the replicas.
  void start_reduction(bool last);
  /// Returns once the whole gradient's memory is free again, if it is scattered.
  void finish_scatter();
  void finish_reduction();
  void drop_gradient();

 private:
  struct Stretch {
    Range range;
    at::Tensor whole;
    parallel::Pending pending;
  };
  struct Gradient : Stretch {
    at::Tensor kept;
  };

  /// A tensor of which the tensor group has copies, and so shares of the gradient.
  struct Copied {
    Range place;
    Selection part;
    int64_t whole_size;
  };

  Range own_part(Range range) const { return range.within(own_); }
  parallel::Cuts cuts_of(Range range) const;
  /// Whether weights have to be fetched before an op can use them.
  bool scatters() const { return peers_.shard->size() > 1 || options_->layout.offload; }
  void sum_copies() const;

  const StoreOptions* options_;
  UnitSpec spec_;
  parallel::Peers peers_;
  std::vector<Copied> copied_;
  parallel::Cuts cuts_;
  Range own_;
  at::Tensor master_;
  at::Tensor compute_;
  std::vector<Stretch> weights_;  // the wide reading, then any narrow one
  std::vector<Gradient> gradients_;
  bool fetched_ = false;
  bool holds_whole_ = false;
  bool holds_kept_ = false;
  bool scattering_ = false;
  bool last_ = false;
};

}  // namespace ingot::params
