#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/rope.h"
#include "ops/cpu/activation.h"
#include "ops/routing.h"

namespace ingot {
class ScoreChange;
}

// The decoder's sizes and options, whatever family they came from. model_config.h makes them from
// keys, and docs/models.md says what each means.
namespace ingot::model {

/// Whose tensor names a model has.
enum class Naming { kLlama, kGpt2, kRecurrent };

/// The first three are model.norm_position. Gemma 3 has a norm of its own on each side of a
/// branch, and a sandwich block has one before the branch and one of the sum.
enum class NormPosition { kBefore, kAfter, kBoth, kEachSide, kSandwich };
enum class QkNorm { kNone, kHead, kFull };
enum class Granularity { kElementwise, kHeadwise, kScalar };

/// What attention projects its input to.
enum Path { kQuery, kKey, kValue, kGate };
inline constexpr std::array<Path, 4> kPaths{kQuery, kKey, kValue, kGate};
template <class T>
using ByPath = std::array<T, kPaths.size()>;

inline std::vector<std::string> spellings(NormPosition /*tag*/) {
  return {"before", "after", "both"};
}
inline std::vector<std::string> spellings(QkNorm /*tag*/) { return {"none", "head", "full"}; }
inline std::vector<std::string> spellings(Granularity /*tag*/) {
  return {"elementwise", "headwise", "scalar"};
}
inline std::vector<std::string> spellings(Path /*tag*/) { return {"q", "k", "v", "g"}; }

struct NormShape {
  double eps = 1e-6;
  NormPosition position = NormPosition::kBefore;
  bool gain = true;
  bool bias = false;
  bool centers = false;         // LayerNorm, but for the norms inside a branch
  bool gain_is_offset = false;  // from 1
};

/// In these, a limit or a rate of 0 is none.
struct AttentionShape {
  bool qkv_bias = false;
  bool out_bias = false;
  bool qk_bias = false;  // one tensor for both, as Huginn has it
  bool gate = false;
  bool out_norm = false;
  QkNorm qk_norm = QkNorm::kNone;
  double clip = 0;
  double soft_cap = 0;
  double dropout = 0;
  std::shared_ptr<const ScoreChange> score_change;
};

struct MlpShape {
  ops::cpu::Activation activation = ops::cpu::Activation::kSilu;
  bool gated = true;
  bool bias = false;
  bool inner_norm = false;
};

/// Of the blocks that are `sparse`. Each expert is an MLP like the dense one, but for its width,
/// and has no bias and no inner norm.
struct ExpertShape {
  int64_t count;  // E
  int64_t width;
  int64_t shared_width = 0;  // of the MLP that every token passes too; 0 is none
  ops::RouterOptions router;
  bool biased = false;    // the router has a bias that balances the load
  double aux_weight = 0;  // of the auxiliary loss
};

/// DeepSeek's attention. Shape::head_dim is `plain_dim` + `rotary_dim`, and every head has its
/// keys.
struct LatentShape {
  int64_t query_rank;  // 0 projects the queries in one step
  int64_t rank;        // of the keys and values
  int64_t plain_dim;
  int64_t rotary_dim;
  int64_t value_dim;
};

/// What differs from block to block.
struct LayerShape {
  double attention_scale;  // of q·k
  int64_t window = 0;      // the most keys that a query sees
  size_t rope = 0;         // in Shape::ropes
  bool sparse = false;     // experts take the place of its MLP
};

struct AnchorShape {
  bool internal;
  ByPath<bool> mixed;
  ByPath<bool> normed;
  ByPath<std::array<double, 2>> start;  // of the anchor's coefficient and the layer's own
  Granularity granularity;
  int64_t dynamic_width;
};

/// Blocks `first` to `end` - 1 are the core of a recurrent model.
struct LoopShape {
  int64_t first;
  int64_t end;
  bool adapter_bias;
  double state_deviation;
};

struct LoraShape {
  int64_t rank;
  double scale;
  double dropout;
  std::vector<std::string> match;
};

/// Deviations of fresh matrices.
struct InitShape {
  double usual = 0.02;
  double attention_out = 0.02;
  double mlp_out = 0.02;
  double head = 0.02;
  double cutoff = 0;                  // in deviations
  std::optional<double> embedding;    // in place of `usual`
  std::optional<double> head_cutoff;  // in place of `cutoff`
  /// Divides those of o, up, down and the router of layer l by √(2(l + 1)).
  bool by_depth = false;

  double depth_factor(int64_t layer) const {
    return by_depth ? 1 / std::sqrt(2.0 * static_cast<double>(layer + 1)) : 1;
  }
};

/// muP's factors.
struct Multipliers {
  double widening = 1;  // the width over the base width
  double input = 1;     // of the lookup
  double output = 1;    // of the head's input
  double scores = 1;    // over the family's own scale
  bool folded = true;   // into the weights of a saved model
};

struct Shape {
  int64_t vocab;      // V
  int64_t width;      // D
  int64_t mlp_width;  // I
  int64_t heads;      // H
  int64_t kv_heads;   // K
  int64_t head_dim;   // d
  int64_t context;    // the longest sequence that it was made for
  std::vector<LayerShape> layers;
  std::vector<Rope> ropes;  // none if positions are looked up in a table
  Naming naming = Naming::kLlama;
  bool tied = false;
  NormShape norm;
  AttentionShape attention;
  MlpShape mlp;
  std::optional<ExpertShape> experts;  // only if a layer is sparse
  std::optional<LatentShape> latent;
  std::optional<AnchorShape> anchor;
  std::optional<LoopShape> loop;
  std::optional<LoraShape> lora;
  double embed_scale = 1;
  int64_t smear_width = 0;
  std::optional<double> embedding_mix;  // where both coefficients start
  bool backout = false;
  double logit_cap = 0;
  double embedding_dropout = 0;
  double residual_dropout = 0;
  InitShape init;
  Multipliers mup;

  int64_t depth() const { return std::ssize(layers); }
  bool loops(int64_t layer) const { return loop && layer >= loop->first && layer < loop->end; }
  bool has_position_table() const { return ropes.empty(); }
  int64_t heads_of(Path path) const { return path == kKey || path == kValue ? kv_heads : heads; }
  int64_t width_of(Path path) const { return heads_of(path) * head_dim; }
  /// Of attention's output, before its projection.
  int64_t mixed_width() const { return heads * (latent ? latent->value_dim : head_dim); }
  bool has(Path path) const { return path != kGate || attention.gate; }
};

}  // namespace ingot::model
