#include "model/family_keys.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "base/error.h"

namespace ingot::model {

void FamilyKeys::describe(config::Keys& key) {
  key("attention_bias", attention_bias, "Biases on the four attention projections.");
  key("mlp_bias", mlp_bias, "Biases on the MLP's projections.");
  key("sliding_window", sliding_window, "The most keys that a query sees in a sliding block.")
      .at_least(1);
  key("use_sliding_window", use_sliding_window, "false turns that off.");
  key("layer_types", layer_types,
      "Which blocks slide; a short list repeats. null leaves it to the next two keys.");
  key("max_window_layers", max_window_layers, "The blocks before this one do not slide.")
      .at_least(0);
  key("sliding_window_pattern", sliding_window_pattern, "Nor does each n-th; 0 is none.")
      .at_least(0);
  key("partial_rotary_factor", partial_rotary_factor,
      "The share of a head, from its start, that the rotary embedding turns.")
      .above(0)
      .at_most(1);
  key("rope_local_base_freq", rope_local_base_freq, "A rope_theta of their own for sliding blocks.")
      .above(1);
  key("rope_local_scaling", rope_local_scaling, "Their rope_scaling, with the same keys.").nested =
      nullptr;
  key("query_pre_attn_scalar", query_pre_attn_scalar,
      "Scores are divided by its root; null is head_dim.")
      .above(0);
  key("scale_attn_weights", scale_attn_weights, "false leaves them undivided.");
  key("scale_attn_by_inverse_layer_idx", scale_attn_by_inverse_layer_idx,
      "Also divide them by the block's number, counted from 1.");
}

void FamilyKeys::unify_rope() {
  if (!rope_local_scaling) return;
  if (!rope_local_base_freq) rope_local_base_freq = rope_local_scaling->rope_theta;
  if (!rope_local_base_freq) {
    throw InputError({.key = "model.rope_local_scaling",
                      .cause = "the sliding blocks have no rotary base of their own",
                      .fix = "set model.rope_local_base_freq"});
  }
  unify_scaling(*rope_local_base_freq, rope_local_scaling);
}

int64_t FamilyKeys::rotary_channels(int64_t head_dim) const {
  const auto channels = static_cast<int64_t>(static_cast<double>(head_dim) * partial_rotary_factor);
  if (channels > 0 && channels % 2 == 0) return channels;
  throw InputError({.key = "model.partial_rotary_factor",
                    .cause = fmt::format("it leaves {} of a head's {} channels to turn in pairs",
                                         channels, head_dim),
                    .fix = "change it or model.head_dim, so that an even number turns"});
}

double FamilyKeys::attention_scale(int64_t head_dim) const {
  return scale_attn_weights ? 1 / std::sqrt(query_pre_attn_scalar.value_or(head_dim)) : 1;
}

bool FamilyKeys::slides(int64_t layer) const {
  if (!use_sliding_window) return false;
  if (layer_types && !layer_types->empty()) {
    return (*layer_types)[layer % layer_types->size()] == LayerType::kSliding;
  }
  return sliding_window && layer >= max_window_layers &&
         (sliding_window_pattern == 0 || (layer + 1) % sliding_window_pattern != 0);
}

void FamilyKeys::apply(Shape& shape, int64_t depth) {
  shape.attention.qkv_bias = shape.attention.qkv_bias || attention_bias;
  shape.attention.out_bias = attention_bias;
  shape.mlp.bias = mlp_bias;
  const bool local_rope = rope_local_base_freq && !shape.has_position_table();
  if (local_rope) {
    const int64_t channels = 2 * std::ssize(shape.ropes.front().frequencies);
    shape.ropes.push_back(
        make_rope(channels, *rope_local_base_freq, rope_local_scaling, shape.context));
  }
  for (int64_t layer = 0; layer < depth; ++layer) {
    LayerShape& own = shape.layers.emplace_back(LayerShape{attention_scale(shape.head_dim)});
    if (scale_attn_by_inverse_layer_idx) own.attention_scale /= static_cast<double>(layer + 1);
    if (!slides(layer)) continue;
    own.window = sliding_window.value_or(0);
    own.rope = local_rope ? 1 : 0;
  }
}

void LoopKeys::describe(config::Keys& key) {
  key("block", block, "A recurrent model's kind of block.").one_of({"llama", "olmo2", "sandwich"});
  key("prelude_layers", prelude_layers, "Its blocks before the loop.").at_least(0).at_most(1 << 10);
  key("core_layers", core_layers, "Those in the loop.").at_least(0).at_most(1 << 10);
  key("coda_layers", coda_layers, "Those after it.").at_least(0).at_most(1 << 10);
  key("qk_bias", qk_bias, "A bias on its q and k.");
  key("adapter_bias", adapter_bias, "A bias on the matrix that joins the state and the input.");
}

void LoopKeys::apply(Shape& shape, double state_deviation) const {
  if (core_layers == 0) {
    throw InputError(
        {.key = "model.core_layers", .cause = "the loop would be empty", .fix = "give at least 1"});
  }
  if (qk_bias && shape.heads != shape.kv_heads) {
    throw InputError({.key = "model.qk_bias",
                      .cause = "it needs as many key heads as query heads",
                      .fix = "set it to false, or remove model.num_key_value_heads"});
  }
  constexpr const char* kNoOrder = "it needs blocks that run once each";
  constexpr const char* kNoPlace = "the published layout has no such tensors";
  const std::array<std::tuple<bool, const char*, const char*>, 5> misfits{{
      {shape.anchor.has_value(), "anchor", kNoOrder},
      {shape.embedding_mix.has_value(), "embedding_mix", kNoOrder},
      {shape.backout, "backout", kNoOrder},
      {shape.attention.out_bias, "attention_bias", kNoPlace},
      {shape.mlp.bias, "mlp_bias", kNoPlace},
  }};
  for (const auto& [is_on, key, reason] : misfits) {
    if (!is_on) continue;
    throw InputError({.key = fmt::format("model.{}", key),
                      .cause = fmt::format("a recurrent model cannot have this: {}", reason),
                      .fix = "turn it off"});
  }
  shape.attention.qk_bias = qk_bias;
  for (Rope& rope : shape.ropes) rope.interleaved = is_sandwich();
  shape.loop = {prelude_layers, prelude_layers + core_layers, adapter_bias, state_deviation};
}

}  // namespace ingot::model
