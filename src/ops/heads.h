#pragma once

#include <optional>

#include "ops/linear.h"
#include "ops/norm.h"

namespace ingot::ops {

/// Per token, for each pair of the r channels of a head that turn. Both are [N, r/2], fp32.
struct Angles {
  at::Tensor cos;
  at::Tensor sin;
  bool interleaved = false;  // pairs are (2i, 2i + 1), not (i, i + r/2)
  int64_t before = 0;        // channels of a head that stay as they are, before those
  int64_t after = 0;         // and after them
};

/// of_anchor * anchor + of_own * own.
struct Mixing {
  at::Tensor anchor;  // [N, W]
  Weight of_anchor;   // one for each channel, each head, or all
  Weight of_own;
  int64_t slot = 0;  // of the anchor's scale in HeadPaths::scales; that of `own` is next
};

/// What becomes of W neighbouring outputs of a projection, in this order.
struct HeadPath {
  int64_t width;
  double clip = 0;  // a clamped value passes no gradient; 0 is none
  std::optional<Mixing> mixing;
  std::optional<Norm> norm;  // which does not centre
  int64_t group = 0;         // of channels that the norm takes together
  bool turns = false;
};

struct HeadPaths {
  std::vector<HeadPath> paths;
  Angles angles;
  at::Tensor scales;  // [N, slots]  fp32: multiply the mixing's two terms; optional
};

/// Projects x [N, D] in one product, and returns each path's [N, W]: queries, keys, values, gates
/// or anchors. Keeps x, the anchors and the scales. A path that only turns does so in place; of the
/// others the projection is kept too, and each takes one more pass over it.
Tensors project_heads(const at::Tensor& x, const Projection& projection, const HeadPaths& heads);
Tensors project_heads_portable(const at::Tensor& x, const Projection& projection,
                               const HeadPaths& heads);
Tensors project_heads_reference(const at::Tensor& x, const Projection& projection,
                                const HeadPaths& heads);

}  // namespace ingot::ops
