#pragma once

#include <functional>
#include <vector>

#include "params/weight.h"

// All that ingot uses of autograd. LibTorch's autograd headers are slow to compile, so only
// autograd.cpp includes them.
namespace ingot::ops {

using params::Weight;
using Tensors = std::vector<at::Tensor>;

/// From the outputs' gradients to the inputs'. The gradient of an unused output is undefined.
using Backward = std::function<Tensors(const Tensors&)>;

/// Returns `outputs`, which were computed from `inputs` behind autograd's back, joined to the
/// graph. `backward` runs at most once, also if no input needs a gradient, and is then destroyed:
/// it may overwrite what it captured, and what it captured is freed. Inputs may be undefined.
Tensors differentiable(const Tensors& inputs, const Tensors& outputs, Backward backward);

/// A weight for use in plain ATen ops: its gradient is added to `weight.grad`.
at::Tensor tracked(const Weight& weight);

/// Back-propagates from `outputs` into the weights, and returns the gradients of the leaves
/// `inputs`. An undefined gradient stands for zeros, on either side.
Tensors backpropagate(const Tensors& outputs, const Tensors& output_grads, const Tensors& inputs);

/// The same data as the start of a new graph.
at::Tensor leaf(const at::Tensor& tensor);

/// The same data, contiguous and outside any graph. Undefined stays undefined.
at::Tensor raw(const at::Tensor& tensor);

}  // namespace ingot::ops
