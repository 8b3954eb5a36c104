#include "model/latent_keys.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "base/error.h"
#include "base/units.h"

namespace ingot::model {
namespace {

void refuse_latent_misfits(const Shape& shape) {
  if (shape.has_position_table()) {
    throw InputError({.key = "model.kv_lora_rank",
                      .cause = "latent attention needs a rotary embedding, and GPT-2 has none",
                      .fix = "set it to 0, or use another model.arch"});
  }
  const AttentionShape& attention = shape.attention;
  const std::array<std::tuple<bool, const char*, const char*>, 5> misfits{{
      {shape.anchor.has_value(), "anchor", "none"},
      {attention.gate, "attention_gate", "false"},
      {attention.qk_norm != QkNorm::kNone, "qk_norm", "none"},
      {attention.clip != 0, "clip_qkv", "null"},
      {attention.qk_bias, "qk_bias", "false"},
  }};
  for (const auto& [is_on, key, off] : misfits) {
    if (!is_on) continue;
    throw InputError({.key = fmt::format("model.{}", key),
                      .cause = "latent attention cannot have this",
                      .fix = fmt::format("set it to {}, or model.kv_lora_rank to 0", off)});
  }
}

}  // namespace

void LatentKeys::describe(config::Keys& key) {
  key("kv_lora_rank", kv_lora_rank,
      "Above 0, turns latent attention on: the channels that all keys and values are made from. "
      "auto is a quarter of hidden_size, rounded up to a multiple of 16, and at most 512.")
      .at_least(0)
      .at_most(1 << 18);
  key("q_lora_rank", q_lora_rank, "The same for queries; null projects them in one step.")
      .at_least(1)
      .at_most(1 << 18);
  const auto size = [&](std::string_view name, config::Auto<int64_t>& field, std::string help) {
    key(name, field, std::move(help)).at_least(1).at_most(1 << 12);
  };
  size("qk_nope_head_dim", qk_nope_head_dim,
       "Channels of its q and k heads that do not turn; auto is hidden_size over the heads.");
  size("qk_rope_head_dim", qk_rope_head_dim, "Those that turn; auto is half as many.");
  size("v_head_dim", v_head_dim, "Channels of its value heads; auto is qk_nope_head_dim.");
  key("rope_interleave", rope_interleave,
      "Whether its pairs that turn are neighbours, or half of those channels apart.");
}

int64_t LatentKeys::settle(int64_t width, int64_t heads) {
  kv_lora_rank = kv_lora_rank.value_or(std::min<int64_t>(round_up(ceil_div(width, 4), 16), 512));
  const int64_t plain = qk_nope_head_dim.value_or(ceil_div(width, heads));
  const int64_t rotary = qk_rope_head_dim.value_or(2 * ceil_div(plain, 4));
  if (rotary % 2 != 0) {
    throw InputError(
        {.key = "model.qk_rope_head_dim",
         .cause = fmt::format("the rotary embedding cannot turn {} channels in pairs", rotary),
         .fix = fmt::format("use {}, or another even number", rotary + 1)});
  }
  qk_nope_head_dim = plain;
  qk_rope_head_dim = rotary;
  v_head_dim = v_head_dim.value_or(plain);
  return plain + rotary;
}

void LatentKeys::apply(Shape& shape, const std::optional<RopeScaling>& scaling) const {
  if (!is_on()) return;
  refuse_latent_misfits(shape);
  shape.latent = LatentShape{.query_rank = q_lora_rank.value_or(0),
                             .rank = kv_lora_rank.value(),
                             .plain_dim = qk_nope_head_dim.value(),
                             .rotary_dim = qk_rope_head_dim.value(),
                             .value_dim = v_head_dim.value()};
  for (Rope& rope : shape.ropes) rope.interleaved = rope_interleave;
  if (!scaling) return;
  const double gain = yarn_gain(scaling->factor.value_or(1), scaling->mscale_all_dim.value_or(0));
  for (LayerShape& layer : shape.layers) layer.attention_scale *= gain * gain;
}

}  // namespace ingot::model
