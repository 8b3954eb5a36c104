#include "model/cost.h"

#include <algorithm>

#include "model/decoder.h"

namespace ingot::model {

TokenFlops token_flops(const Shape& shape, int64_t seq_len) {
  int64_t weights = 0;
  for (const auto& unit : Decoder::parameters(shape)) {
    for (const auto& spec : unit) {
      const bool lookup_only = spec.role == params::Role::kEmbedding && spec.tied_name.empty();
      if (spec.role != params::Role::kVector && !lookup_only) weights += spec.size();
    }
  }
  const auto channels = static_cast<double>(shape.layers * shape.heads * shape.head_dim);
  return {6 * static_cast<double>(weights), 12 * channels * static_cast<double>(seq_len)};
}

double activation_bytes(const Shape& shape, const PassSize& pass) {
  // Per token. A block keeps two fp32 streams, their normed copies, q, k, v, attention's output,
  // and the gate and up projections.
  const int64_t stream = 4 * shape.width;
  const int64_t qkv = (shape.heads + 2 * shape.kv_heads) * shape.head_dim;
  const int64_t block =
      2 * stream + pass.element_bytes *
                       (2 * shape.width + qkv + shape.heads * shape.head_dim + 2 * shape.mlp_width);
  // One block at a time has all of that, while it is run again.
  const int64_t lean =
      pass.recompute.selective ? block - pass.element_bytes * 2 * shape.mlp_width : block;
  int64_t kept = pass.recompute.every > 0 ? block : block - lean;
  for (int64_t layer = 0; layer < shape.layers; ++layer) {
    kept += pass.recompute.whole_block(layer) ? stream : lean;
  }
  const int64_t passing =
      3 * stream +
      pass.element_bytes * std::max((pass.portable ? 4 : 1) * shape.mlp_width, 2 * qkv);
  const int64_t logit =
      (pass.portable ? 8 : 4) + (pass.element_bytes == 4 ? 0 : pass.element_bytes);
  return static_cast<double>(pass.tokens) * static_cast<double>(kept + passing) +
         static_cast<double>(std::min(pass.tokens, pass.loss_chunk)) *
             static_cast<double>(shape.vocab * logit);
}

}  // namespace ingot::model
