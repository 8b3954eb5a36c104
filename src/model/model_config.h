#pragma once

#include <optional>
#include <string>

#include "config/keys.h"
#include "model/model_name.h"
#include "model/mup.h"
#include "model/rope.h"
#include "model/shape.h"

namespace ingot::model {

/// The keys that are also fields of a config.json, in its spelling.
struct ShapeConfig {
  config::Auto<int64_t> vocab_size;
  config::Auto<int64_t> hidden_size;
  config::Auto<int64_t> intermediate_size;
  config::Auto<int64_t> num_hidden_layers;
  config::Auto<int64_t> num_attention_heads;
  config::Auto<int64_t> num_key_value_heads;
  config::Auto<int64_t> head_dim;
  config::Auto<int64_t> max_position_embeddings;
  bool tie_word_embeddings = true;
  bool attention_bias = false;
  bool mlp_bias = false;
  std::string hidden_act = "silu";
  double rms_norm_eps = 1e-6;
  double initializer_range = 0.02;
  double rope_theta = 10000;
  std::optional<RopeScaling> rope_scaling;
  std::optional<RopeScaling> rope_parameters;

  void describe(config::Keys& key);

  /// Leaves the rotary settings in `rope_theta` and `rope_scaling`, whichever spelling was read.
  void unify_rope();

  /// Derives the sizes that follow from the others, and checks that they fit together. The
  /// vocabulary, width, depth and context must be set.
  Shape settle();
};

struct ModelConfig {
  std::optional<ModelName> from;
  std::optional<ModelName> config;
  std::string arch = "llama";
  ShapeConfig shape;
  MupConfig mup;

  void describe(config::Keys& key);
};

}  // namespace ingot::model
