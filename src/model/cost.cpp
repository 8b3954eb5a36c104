#include "model/cost.h"

#include <algorithm>

#include "model/decoder.h"

namespace ingot::model {

TokenFlops token_flops(const Shape& shape, int64_t seq_len, const params::Names& frozen) {
  const auto is_trained = [&](const params::ParameterSpec& spec) {
    return !frozen.contains(spec.name);
  };
  const auto scores = static_cast<double>(shape.heads * shape.head_dim * seq_len);
  TokenFlops flops{};
  bool reached = false;
  for (const auto& unit : Decoder::parameters(shape)) {
    reached = reached || std::ranges::any_of(unit, is_trained);
    for (const auto& spec : unit) {
      // The head's input always gets a gradient.
      const bool passes_back = reached || spec.role != params::Role::kMatrix;
      const int products = 1 + (passes_back ? 1 : 0) + (is_trained(spec) ? 1 : 0);
      if (spec.multiplies()) flops.weights += 2 * products * static_cast<double>(spec.size());
    }
    if (unit.front().role == params::Role::kMatrix) flops.attention += (reached ? 12 : 4) * scores;
  }
  return flops;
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
