#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "params/store.h"

// A pass through a model is a list of segments over named tensors. Autograd works inside a
// segment; the executor carries gradients between them, decides what is kept or run again, and
// has weights gathered and gradients reduced.
namespace ingot::model {

using Signals = std::map<std::string, at::Tensor>;

struct Segment {
  std::string name;  // in traces and memory snapshots
  /// The floating-point signals that `run` gets, each as the latest segment to write it left it.
  std::vector<std::string> reads;
  /// Returns the signals that it writes. A list may name the same weights more than once.
  std::function<Signals(const Signals&)> run;
  /// Keep only the inputs, and run again for the backward pass.
  bool recompute = false;
  /// The units of the store whose weights it uses.
  std::vector<size_t> units;
  /// It adds to weight gradients already as it runs forward, as the head's loss does.
  bool adds_gradients_early = false;
  /// A lookup's does not.
  bool backward_reads_weights = true;
  /// It keeps nothing, and the backward pass skips it.
  bool constant = false;
};

/// Returns every signal's last value. Records no gradient.
Signals run_forward(const std::vector<Segment>& segments, const params::Store& store);

/// The same, and adds the gradient of the scalar signal `objective` to the store's. After the
/// step's `last_pass`, the kept gradients are the sums over all ranks.
Signals run_forward_backward(const std::vector<Segment>& segments, const params::Store& store,
                             const std::string& objective, bool last_pass);

}  // namespace ingot::model
