#pragma once

#include <c10/core/Device.h>

#include "model/recompute.h"
#include "model/shape.h"
#include "parallel/parallel_config.h"
#include "params/spec.h"

// What a training step costs, by arithmetic alone.
namespace ingot::model {

struct TokenFlops {
  double weights;    // up to 6 per weight that a token multiplies: the head's, and no lookup's
  double attention;  // as if no key were masked

  /// The usual basis of MFU.
  double full() const { return weights + attention; }
  /// With causal attention at half.
  double causal() const { return weights + attention / 2; }
};

/// The same by part. A model that is not recurrent has only the first.
struct PassFlops {
  TokenFlops once;
  TokenFlops graded;    // of an iteration with a gradient
  TokenFlops constant;  // of one without
  TokenFlops routing;   // of `once`, the forward pass up to the head

  /// For these numbers of iterations, which may be means.
  TokenFlops total(double iterations, double graded_iterations) const;
};

/// Of the forward and backward passes, with no credit for recomputation. A frozen weight has no
/// gradient, and the backward pass ends at the first one that is trained.
PassFlops token_flops(const Shape& shape, int64_t seq_len, const params::Names& frozen);

/// All but the experts that a token does not pass.
int64_t active_parameters(const Shape& shape, const std::vector<params::UnitSpec>& units);

/// For each unit, whether it runs in every iteration of a recurrent model.
std::vector<bool> looped_units(const Shape& shape);

/// Whether a tensor group may take its tokens in chunks. An adapter's dropout needs them in order.
bool takes_chunks(const Shape& shape);
/// Into how many it cuts a pass of that many tokens.
int64_t tensor_chunks(const Shape& shape, const parallel::ParallelConfig& layout, int64_t tokens,
                      at::Device device);

struct PassSize {
  int64_t tokens;
  int64_t loss_chunk;
  int64_t element_bytes;  // of the compute type
  Recompute recompute;
  bool portable;                  // whether the ops are in that form
  int64_t graded_iterations = 1;  // at most
  parallel::Mesh mesh;
  bool sheds_normed = false;  // as `ops::shed_until_backward` does
  bool chunked = false;       // by its tensor group
};

/// The most that one forward and backward pass holds on a rank, parameters aside, if the
/// experts are in balance.
double activation_bytes(const Shape& whole, const PassSize& pass);

}  // namespace ingot::model
