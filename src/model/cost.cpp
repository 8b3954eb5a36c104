#include "model/cost.h"

#include <algorithm>

#include "model/network.h"

namespace ingot::model {
namespace {

constexpr int64_t kWide = sizeof(float);

/// Per token: q, k, v and attention's output, and what its options keep besides.
int64_t attention_bytes(const Shape& shape, const PassSize& pass) {
  const AttentionShape& options = shape.attention;
  int64_t projected = 0;
  int64_t shaped = 0;
  for (const Path path : kPaths) {
    if (!shape.has(path)) continue;
    const bool turns = path == kQuery || path == kKey;
    const bool is_shaped =
        (shape.anchor && shape.anchor->mixed.at(path)) || (options.clip > 0 && path != kGate) ||
        (turns &&
         (options.qk_norm != QkNorm::kNone || shape.norm.position == NormPosition::kSandwich));
    projected += shape.width_of(path);
    shaped += is_shaped ? shape.width_of(path) : 0;
  }
  const int64_t outputs = (options.gate ? 2 : 1) * shape.width_of(kQuery);
  // Autograd keeps each step of the shaping, in fp32.
  return pass.element_bytes * (projected + shaped + outputs) +
         (pass.portable ? 4 * kWide * shaped : 0) + (options.out_norm ? kWide * shape.width : 0);
}

/// Per token: two fp32 streams, their normed copies, and the inputs of any further norms.
int64_t norm_bytes(const Shape& shape, const PassSize& pass) {
  const bool one_norm = shape.norm.position == NormPosition::kBefore;
  return 2 * shape.width * ((one_norm ? 1 : 2) * kWide + pass.element_bytes) +
         (shape.backout ? kWide * shape.width : 0);
}

}  // namespace

TokenFlops PassFlops::total(double iterations, double graded_iterations) const {
  const auto sum = [&](double TokenFlops::* part) {
    return once.*part + graded_iterations * graded.*part +
           (iterations - graded_iterations) * constant.*part;
  };
  return {sum(&TokenFlops::weights), sum(&TokenFlops::attention)};
}

PassFlops token_flops(const Shape& shape, int64_t seq_len, const params::Names& frozen) {
  const auto is_trained = [&](const params::ParameterSpec& spec) {
    return !frozen.contains(spec.name);
  };
  Inventory inventory(shape, nullptr);
  const Network network(inventory);
  const auto units = inventory.units();
  const auto scores = static_cast<double>(shape.width_of(kQuery) * seq_len);
  PassFlops flops{};
  bool reached = false;
  for (size_t unit = 0; unit < units.size(); ++unit) {
    reached = reached || std::ranges::any_of(units[unit], is_trained);
    TokenFlops forward{.attention = network.attends(unit) ? 4 * scores : 0};
    TokenFlops& both = network.loops(unit) ? flops.graded : flops.once;
    for (const auto& spec : units[unit]) {
      if (!spec.multiplies()) continue;
      // The head's input always gets a gradient.
      const bool passes_back = reached || spec.role != params::Role::kMatrix;
      const double product = 2 * static_cast<double>(spec.size());
      forward.weights += product;
      both.weights += product * (1 + (passes_back ? 1 : 0) + (is_trained(spec) ? 1 : 0));
    }
    both.attention += (reached ? 3 : 1) * forward.attention;
    if (!network.loops(unit)) continue;
    flops.constant.weights += forward.weights;
    flops.constant.attention += forward.attention;
  }
  return flops;
}

std::vector<bool> looped_units(const Shape& shape) {
  Inventory inventory(shape, nullptr);
  const Network network(inventory);
  std::vector<bool> loops(inventory.units().size());
  for (size_t unit = 0; unit < loops.size(); ++unit) loops[unit] = network.loops(unit);
  return loops;
}

double activation_bytes(const Shape& shape, const PassSize& pass) {
  // All per token.
  const int64_t stream = kWide * shape.width;
  const int64_t qkv = (shape.heads + 2 * shape.kv_heads) * shape.head_dim;
  const int64_t widened = pass.element_bytes * (shape.mlp.gated ? 2 : 1) * shape.mlp_width;
  const int64_t block = norm_bytes(shape, pass) + attention_bytes(shape, pass) + widened +
                        (shape.mlp.inner_norm ? (kWide + pass.element_bytes) * shape.mlp_width : 0);
  const int64_t lean = pass.recompute.selective && !shape.mlp.inner_norm ? block - widened : block;
  // One block at a time has all of that, while it is run again.
  int64_t kept = pass.recompute.every > 0 ? block : block - lean;
  for (int64_t layer = 0; layer < shape.depth(); ++layer) {
    const bool loops = shape.loop && layer >= shape.loop->first && layer < shape.loop->end;
    kept +=
        (loops ? pass.graded_iterations : 1) * (pass.recompute.whole_block(layer) ? stream : lean);
  }
  // The adapter's input and output; the anchors before and after their norms, and their gradients.
  if (shape.loop)
    kept += (pass.graded_iterations + 1) * (stream + 2 * pass.element_bytes * shape.width);
  if (shape.anchor) kept += stream + 5 * pass.element_bytes * (qkv + shape.width_of(kGate));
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
