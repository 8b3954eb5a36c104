#pragma once

#include <optional>
#include <string>

#include "config/keys.h"
#include "model/block_options.h"
#include "model/expert_keys.h"
#include "model/family.h"
#include "model/family_keys.h"
#include "model/latent_keys.h"
#include "model/model_name.h"
#include "model/mup.h"
#include "model/score_keys.h"

namespace ingot::model {

/// The keys that are also fields of a config.json, in Llama's spelling.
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
  std::string hidden_act = "silu";
  double rms_norm_eps = 1e-6;
  double initializer_range = 0.02;
  double attention_dropout = 0;
  double rope_theta = 10000;
  std::optional<RopeScaling> rope_scaling;
  std::optional<RopeScaling> rope_parameters;
  FamilyKeys family;
  ExpertKeys experts;
  LatentKeys latent;
  BlockOptions options;
  TrainingOptions training;
  LoopKeys loop;

  void describe(config::Keys& key);
  /// Only those that every class of transformers reads.
  void describe_common(config::Keys& key);

  /// Leaves the rotary settings in `rope_theta` and `rope_scaling`, whichever spelling was read.
  void unify_rope();
};

/// What a recurrent model's config.json says of its loop. The `recurrence` keys replace it.
struct LoopFields {
  int64_t mean = 32;
  int64_t backprop = 8;
  std::optional<double> state_std;
};

struct ModelConfig {
  std::optional<ModelName> from;
  std::optional<ModelName> config;
  std::string arch = "llama";
  std::optional<std::string> base_model_type;
  ShapeConfig shape;
  MupConfig mup;
  ScoreKeys scores;
  LoopFields loop;

  /// With the defaults of a family, and for a recurrent one those of its `block`.
  static ModelConfig of(const std::string& arch,
                        const std::optional<std::string>& base_model_type = {},
                        const std::optional<std::string>& block = {});

  void describe(config::Keys& key);

  /// The family whose tensors it has.
  const Family& base() const;
  bool is_recurrent() const { return base().naming == Naming::kRecurrent; }

  /// Derives the sizes that follow from the others, and checks that all keys fit together. The
  /// vocabulary, width, depth and context must be set.
  Shape settle();

  /// Of a settled model: the family whose class computes it. That is its own if it can be.
  const Family& saved_family() const;
};

/// Sets keys from JSON, in which "auto" is that word.
void read_keys(const config::Keys& keys, const Json& values, const std::string& place = "");

}  // namespace ingot::model
