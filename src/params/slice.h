#pragma once

#include <ATen/core/Tensor.h>

#include <string>
#include <utility>
#include <vector>

#include "params/selection.h"

namespace ingot::params {

using NamedTensors = std::vector<std::pair<std::string, at::Tensor>>;

/// Elements of a tensor that are neighbours in a selection of it: some, all, or none.
struct Slice {
  std::string name;
  std::vector<int64_t> shape;  // of the whole
  int64_t first;               // in the selection
  at::Tensor values;           // flat
  Selection selection;

  Range numbers() const { return {first, values.numel()}; }

  /// For the elements that it shares with `window`, which has the whole's from the index `start`
  /// on.
  void copy_to(const at::Tensor& window, int64_t start) const;
  void copy_from(const at::Tensor& window, int64_t start) const;
  /// Sets the values by `read(start, window)`, a few megabytes at a time.
  void fill(const std::function<void(int64_t, const at::Tensor&)>& read) const;
};

/// Between a flat, whole tensor and the flat selection of it. Neither copies if that is all of it,
/// and the two are the same memory.
at::Tensor take(const Selection& selection, const at::Tensor& whole);
void put(const Selection& selection, const at::Tensor& selected, const at::Tensor& whole);

}  // namespace ingot::params
