#pragma once

#include <optional>
#include <string>

#include "model/anchor_config.h"

namespace ingot::model {

enum class NormType { kRms, kLayer };

inline std::vector<std::string> spellings(NormType /*tag*/) { return {"rmsnorm", "layernorm"}; }

/// The keys that change what a model computes, in any family. A saved model that has other values
/// than its family's needs ingot's own Python class.
struct BlockOptions {
  AnchorConfig anchor;
  bool attention_gate = false;
  QkNorm qk_norm = QkNorm::kNone;
  std::optional<double> clip_qkv;
  std::optional<double> attn_logit_softcapping;
  bool attn_output_norm = false;
  std::optional<NormPosition> norm_position = NormPosition::kBefore;
  NormType norm_type = NormType::kRms;
  bool norm_weight = true;
  bool norm_bias = false;
  bool mlp_gated = true;
  bool mlp_inner_norm = false;
  config::Auto<double> embed_scale = 1.0;
  int64_t smear_gate_size = 0;
  bool embedding_mix = false;
  double embedding_mix_init = 0.5;
  bool backout = false;
  std::optional<double> final_logit_softcapping;

  void describe(config::Keys& key);

  /// Checks them, and sets them in a shape that has its sizes. `fixed_norms` is their position if
  /// no key can move them.
  void apply(Shape& shape, std::optional<NormPosition> fixed_norms);
};

enum class InitKind { kNormal, kSmall, kHuginn, kDeepseek };

inline std::vector<std::string> spellings(InitKind /*tag*/) {
  return {"normal", "small", "huginn", "deepseek"};
}

/// The keys that only training sees: how weights start, and dropout.
struct TrainingOptions {
  InitKind init = InitKind::kNormal;
  std::optional<double> init_cutoff;
  bool init_zero_outputs = false;
  double embedding_dropout = 0;
  double residual_dropout = 0;

  void describe(config::Keys& key);

  bool uses_initializer_range() const {
    return init == InitKind::kNormal || init == InitKind::kDeepseek;
  }
  /// `blocks_run` counts a recurrent model's core as often as it runs.
  void apply(Shape& shape, double initializer_range, int64_t blocks_run) const;
};

}  // namespace ingot::model
