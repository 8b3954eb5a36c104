#pragma once

#include <optional>

#include "config/keys.h"
#include "model/shape.h"

namespace ingot::model {

/// The keys of DeepSeek's latent attention. They work in any family with a rotary embedding.
struct LatentKeys {
  config::Auto<int64_t> kv_lora_rank = 0;
  std::optional<int64_t> q_lora_rank;
  config::Auto<int64_t> qk_nope_head_dim;
  config::Auto<int64_t> qk_rope_head_dim;
  config::Auto<int64_t> v_head_dim;
  bool rope_interleave = true;

  void describe(config::Keys& key);

  bool is_on() const { return kv_lora_rank.value_or(1) > 0; }
  /// Chooses each `auto`, and returns the channels of a query head.
  int64_t settle(int64_t width, int64_t heads);
  /// Checks them against the rest of `shape`, and sets them. `scaling` is that of its first rope.
  void apply(Shape& shape, const std::optional<RopeScaling>& scaling) const;
};

}  // namespace ingot::model
