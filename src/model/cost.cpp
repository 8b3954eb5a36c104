#include "model/cost.h"

#include <algorithm>

#include "base/units.h"
#include "model/network.h"

namespace ingot::model {
namespace {

constexpr int64_t kWide = sizeof(float);

/// Per token, as all that follows.
int64_t stream_bytes(const Shape& shape, const PassSize& pass) {
  return kWide * shape.width / pass.mesh.tensor;
}

/// q, k, v and attention's output, and what its options keep besides.
int64_t attention_bytes(const Shape& shape, const PassSize& pass) {
  const AttentionShape& options = shape.attention;
  if (const auto& latent = shape.latent) {
    // The latents before and after their norms; q, k, v and the output, and the last two unfilled.
    return pass.element_bytes *
           (2 * (latent->query_rank + latent->rank) +
            5 * shape.heads * std::max(shape.head_dim, latent->value_dim) + shape.mixed_width());
  }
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
  // Shaping keeps the chunks' projections, of which the other paths are then copies.
  const int64_t copied = pass.chunked && shaped > 0 ? projected - shaped : 0;
  // Autograd keeps each step of the shaping, in fp32.
  return pass.element_bytes * (projected + shaped + copied + outputs) +
         (pass.portable ? 4 * kWide * shaped : 0) +
         (options.out_norm ? stream_bytes(shape, pass) : 0);
}

/// Two fp32 streams, their normed or gathered copies, and the inputs of any further norms.
int64_t norm_bytes(const Shape& shape, const PassSize& pass) {
  const bool one_norm = shape.norm.position == NormPosition::kBefore;
  const bool sheds =
      pass.sheds_normed && pass.mesh.tensor == 1 && shape.norm.position != NormPosition::kAfter;
  return ((one_norm ? 2 : 4) + (shape.backout ? 1 : 0)) * stream_bytes(shape, pass) +
         (sheds ? 0 : 2 * shape.width * pass.element_bytes);
}

struct BranchBytes {
  int64_t projections;  // which selective recomputation does not keep
  int64_t others;
  int64_t passing;  // at once, in the backward pass
};

BranchBytes mlp_bytes(const Shape& shape, const PassSize& pass, bool sparse) {
  const int64_t width = sparse ? shape.experts.value().router.active * shape.experts.value().width +
                                     shape.experts.value().shared_width
                               : shape.mlp_width;
  const int64_t hidden = ceil_div(width, pass.mesh.tensor) * pass.element_bytes;
  BranchBytes bytes{(shape.mlp.gated ? 2 : 1) * hidden, 0, (pass.portable ? 4 : 1) * hidden};
  if (sparse) {
    const ExpertShape& experts = shape.experts.value();
    const int64_t copy = shape.width * pass.element_bytes;
    bytes.others =
        kWide * experts.count +
        (pass.mesh.expert > 1 ? std::min(pass.mesh.expert, experts.router.active) * copy : 0);
    bytes.passing += experts.router.active * copy;
  } else if (shape.mlp.inner_norm) {
    bytes.others =
        std::exchange(bytes.projections, 0) + hidden + kWide * hidden / pass.element_bytes;
  }
  return bytes;
}

/// The share of a tensor that a token passes.
double usage(const Shape& shape, const params::ParameterSpec& spec) {
  if (spec.kind != params::Kind::kExpert) return 1;
  return static_cast<double>(shape.experts.value().router.active) /
         static_cast<double>(spec.expert.count);
}

}  // namespace

bool takes_chunks(const Shape& shape) { return !shape.lora || shape.lora->dropout == 0; }

int64_t tensor_chunks(const Shape& shape, const parallel::ParallelConfig& layout, int64_t tokens,
                      at::Device device) {
  constexpr int64_t kShortestChunk = 2048;  // a shorter product leaves much of a GPU idle
  constexpr int64_t kUsualChunks = 4;
  if (!takes_chunks(shape)) return 1;
  // On a CPU the copying takes the cores that would multiply meanwhile.
  return layout.tensor_chunks.value_or(
      device.is_cpu() ? 1 : std::clamp<int64_t>(tokens / kShortestChunk, 1, kUsualChunks));
}

TokenFlops PassFlops::total(double iterations, double graded_iterations) const {
  const auto sum = [&](double TokenFlops::* part) {
    return once.*part + graded_iterations * graded.*part +
           (iterations - graded_iterations) * constant.*part;
  };
  return {sum(&TokenFlops::weights), sum(&TokenFlops::attention)};
}

PassFlops token_flops(const Shape& shape, int64_t seq_len, const params::Names& frozen) {
  const auto is_trained = [&](const params::ParameterSpec& spec) {
    return spec.is_trained(frozen);
  };
  Inventory inventory(shape, nullptr);
  const Network network(inventory);
  const auto units = inventory.units();
  const auto scores = static_cast<double>((shape.width_of(kQuery) + shape.mixed_width()) * seq_len);
  PassFlops flops{};
  bool reached = false;
  for (size_t unit = 0; unit < units.size(); ++unit) {
    reached = reached || std::ranges::any_of(units[unit], is_trained);
    TokenFlops forward{.attention = network.attends(unit) ? 2 * scores : 0};
    TokenFlops& both = network.loops(unit) ? flops.graded : flops.once;
    for (const auto& spec : units[unit]) {
      if (!spec.multiplies()) continue;
      // The head's input always gets a gradient.
      const bool passes_back = reached || spec.role != params::Role::kMatrix;
      const double product = 2 * static_cast<double>(spec.size()) * usage(shape, spec);
      if (spec.role == params::Role::kMatrix) forward.weights += product;
      both.weights += product * (1 + (passes_back ? 1 : 0) + (is_trained(spec) ? 1 : 0));
    }
    both.attention += (reached ? 3 : 1) * forward.attention;
    TokenFlops& alone = network.loops(unit) ? flops.constant : flops.routing;
    alone.weights += forward.weights;
    alone.attention += forward.attention;
  }
  return flops;
}

int64_t active_parameters(const Shape& shape, const std::vector<params::UnitSpec>& units) {
  int64_t count = params::parameter_count(units);
  for (const auto& unit : units) {
    if (params::kind_of(unit) != params::Kind::kExpert) continue;
    const ExpertShape& experts = shape.experts.value();
    count -= params::element_count(unit) * (experts.count - experts.router.active) / experts.count;
  }
  return count;
}

std::vector<bool> looped_units(const Shape& shape) {
  Inventory inventory(shape, nullptr);
  const Network network(inventory);
  std::vector<bool> loops(inventory.units().size());
  for (size_t unit = 0; unit < loops.size(); ++unit) loops[unit] = network.loops(unit);
  return loops;
}

double activation_bytes(const Shape& whole, const PassSize& pass) {
  Shape shape = whole;
  for (int64_t* size : {&shape.heads, &shape.kv_heads, &shape.vocab})
    *size = ceil_div(*size, pass.mesh.tensor);
  const int64_t stream = stream_bytes(shape, pass);
  const int64_t qkv = (shape.heads + 2 * shape.kv_heads) * shape.head_dim;
  int64_t kept = 0;
  int64_t again = 0;  // one block at a time has it, while it is run again
  int64_t passing = pass.element_bytes * 2 * qkv;
  for (int64_t layer = 0; layer < shape.depth(); ++layer) {
    const BranchBytes mlp = mlp_bytes(shape, pass, shape.layers[layer].sparse);
    const int64_t block =
        norm_bytes(shape, pass) + attention_bytes(shape, pass) + mlp.projections + mlp.others;
    const int64_t lean = pass.recompute.selective ? block - mlp.projections : block;
    kept += (shape.loops(layer) ? pass.graded_iterations : 1) *
            (pass.recompute.whole_block(layer) ? stream : lean);
    again = std::max(again, pass.recompute.every > 0 ? block : block - lean);
    passing = std::max(passing, mlp.passing);
  }
  // The adapter's input and output; the anchors before and after their norms, and their gradients.
  if (shape.loop)
    kept += (pass.graded_iterations + 1) *
            (stream + 2 * pass.element_bytes * shape.width / pass.mesh.tensor);
  if (shape.anchor) kept += stream + 5 * pass.element_bytes * (qkv + shape.width_of(kGate));
  // A tensor group passes whole streams through its collectives.
  passing += again + 3 * kWide * shape.width;
  const int64_t logit =
      (pass.portable ? 8 : 4) + (pass.element_bytes == 4 ? 0 : pass.element_bytes);
  return static_cast<double>(pass.tokens) * static_cast<double>(kept + passing) +
         static_cast<double>(std::min(pass.tokens, pass.loss_chunk)) *
             static_cast<double>(shape.vocab * logit);
}

}  // namespace ingot::model
