#pragma once

#include <vector>

#include "params/store.h"

namespace ingot::params {

/// Moves weights and gradients during one pass, a stop ahead of the arithmetic and a stop behind.
/// All ranks of a replica make the same calls.
class Traffic {
 public:
  /// `stops` has the units whose weights each part of the pass reads.
  Traffic(const Store& store, std::vector<std::vector<size_t>> stops);

  /// Returns once the next stop's weights are there, with those of the one after on their way.
  void arrive();
  /// Frees what the following stop does not read.
  void leave();

  /// This pass adds no more to these units' gradients. `last` is for the step's last pass.
  void reduce(const std::vector<size_t>& units, bool last);
  /// Returns once all sums are complete.
  void finish();

 private:
  const std::vector<size_t>& units_at(size_t stop) const;

  const Store* store_;
  std::vector<std::vector<size_t>> stops_;
  size_t stop_ = 0;
  std::vector<size_t> reduced_;
};

}  // namespace ingot::params
