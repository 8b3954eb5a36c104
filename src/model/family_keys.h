#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/keys.h"
#include "model/shape.h"

namespace ingot::model {

enum class LayerType { kFull, kSliding };

inline std::vector<std::string> spellings(LayerType /*tag*/) {
  return {"full_attention", "sliding_attention"};
}

/// The fields that some of transformers' classes read. As keys they work in any family, but in a
/// config.json they count only if its class reads them.
struct FamilyKeys {
  bool attention_bias = false;
  bool mlp_bias = false;
  std::optional<int64_t> sliding_window;
  bool use_sliding_window = true;
  int64_t max_window_layers = 0;
  int64_t sliding_window_pattern = 0;
  std::optional<std::vector<LayerType>> layer_types;
  double partial_rotary_factor = 1;
  std::optional<double> rope_local_base_freq;
  std::optional<RopeScaling> rope_local_scaling;
  std::optional<double> query_pre_attn_scalar;
  bool scale_attn_weights = true;
  bool scale_attn_by_inverse_layer_idx = false;

  void describe(config::Keys& key);

  void unify_rope();
  /// Sets the biases and `depth` layers in a shape that has its sizes and its first rope.
  void apply(Shape& shape, int64_t depth);

  /// The first channels of a head, which turn.
  int64_t rotary_channels(int64_t head_dim) const;
  /// Of scores, before any layer's own factor.
  double attention_scale(int64_t head_dim) const;
  bool slides(int64_t layer) const;
};

/// The keys of a recurrent model.
struct LoopKeys {
  std::optional<std::string> block;
  int64_t prelude_layers = 0;
  int64_t core_layers = 0;
  int64_t coda_layers = 0;
  bool qk_bias = false;
  bool adapter_bias = false;

  void describe(config::Keys& key);

  int64_t layers() const { return prelude_layers + core_layers + coda_layers; }
  bool is_sandwich() const { return block == "sandwich"; }

  /// Checks them against the rest of `shape`, and makes it recurrent.
  void apply(Shape& shape, double state_deviation) const;
};

}  // namespace ingot::model
