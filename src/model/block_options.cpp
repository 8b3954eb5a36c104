#include "model/block_options.h"

#include <fmt/format.h>

#include <cmath>

#include "base/error.h"

namespace ingot::model {

void BlockOptions::describe(config::Keys& key) {
  anchor.describe(key);
  key("attention_gate", attention_gate, "A sigmoid gate on each channel of attention's output.");
  key("qk_norm", qk_norm, "Normalise each head of q and k, or all heads together.");
  key("clip_qkv", clip_qkv, "Clamp q, k and v to plus or minus this.").above(0);
  key("attn_logit_softcapping", attn_logit_softcapping, "c turns a score t into c tanh(t/c).")
      .above(0);
  key("attn_output_norm", attn_output_norm, "A norm after attention's output projection.");
  key("norm_position", norm_position,
      "Where a branch's norm stands; both uses one weight twice. null is the family's own.");
  key("norm_type", norm_type,
      "layernorm subtracts the mean first, in the norms around a branch and the final one.");
  key("norm_weight", norm_weight, "Whether norms have a gain.");
  key("norm_bias", norm_bias, "Whether they have a bias too.");
  key("mlp_gated", mlp_gated, "Whether the activation multiplies a second projection.");
  key("mlp_inner_norm", mlp_inner_norm, "A norm before the MLP's down projection.");
  key("embed_scale", embed_scale,
      "Multiplies the looked-up embedding; auto is the root of hidden_size.")
      .above(0);
  key("smear_gate_size", smear_gate_size,
      "Channels that decide how much of the previous token's embedding is added; 0 is off.")
      .at_least(0);
  key("embedding_mix", embedding_mix, "Blend the first block's output with its input.");
  key("embedding_mix_init", embedding_mix_init, "Where both coefficients start.");
  key("backout", backout,
      "Subtract a learned multiple of each block's output before the final norm.");
  key("final_logit_softcapping", final_logit_softcapping, "c turns a logit t into c tanh(t/c).")
      .above(0);
}

void BlockOptions::apply(Shape& shape, std::optional<NormPosition> fixed_norms) {
  if (fixed_norms && norm_position) {
    throw InputError({.key = "model.norm_position",
                      .cause = "this kind of block has four norms, which cannot move",
                      .fix = "remove the key"});
  }
  if (norm_bias && !norm_weight) {
    throw InputError({.key = "model.norm_bias",
                      .cause = "a norm without a gain cannot have a bias",
                      .fix = "set it to false, or model.norm_weight to true"});
  }
  if (smear_gate_size > shape.width) {
    throw InputError({.key = "model.smear_gate_size",
                      .cause = fmt::format("the embedding has only {} channels", shape.width),
                      .fix = "give at most that"});
  }
  embed_scale = embed_scale.value_or(std::sqrt(static_cast<double>(shape.width)));
  shape.embed_scale = *embed_scale;
  shape.norm.position = fixed_norms.value_or(norm_position.value_or(NormPosition::kBefore));
  shape.norm.centers = norm_type == NormType::kLayer;
  shape.norm.gain = norm_weight;
  shape.norm.bias = norm_bias;
  shape.attention.gate = attention_gate;
  shape.attention.qk_norm = qk_norm;
  shape.attention.clip = clip_qkv.value_or(0);
  shape.attention.soft_cap = attn_logit_softcapping.value_or(0);
  shape.attention.out_norm = attn_output_norm;
  shape.mlp.gated = mlp_gated;
  shape.mlp.inner_norm = mlp_inner_norm;
  shape.anchor = anchor.shape(shape.attention);
  shape.smear_width = smear_gate_size;
  if (embedding_mix) shape.embedding_mix = embedding_mix_init;
  shape.backout = backout;
  shape.logit_cap = final_logit_softcapping.value_or(0);
}

void TrainingOptions::describe(config::Keys& key) {
  key("init", init,
      "Deviations of fresh matrices: normal and deepseek start from initializer_range; the others "
      "follow from the width and the depth.");
  key("init_cutoff", init_cutoff, "Draw a fresh value again if it is beyond this many deviations.")
      .at_least(0.1);
  key("init_zero_outputs", init_zero_outputs,
      "Start each branch's last matrix, and an untied head, at 0.");
  key("embedding_dropout", embedding_dropout, "Drop rate of the embedding.").at_least(0).below(1);
  key("residual_dropout", residual_dropout, "Drop rate of each branch's output.")
      .at_least(0)
      .below(1);
}

void TrainingOptions::apply(Shape& shape, double initializer_range, int64_t blocks_run) const {
  const auto root = [](int64_t n) { return std::sqrt(static_cast<double>(n)); };
  InitShape& fresh = shape.init;
  fresh.usual = uses_initializer_range() ? initializer_range : root(2) / root(5 * shape.width);
  fresh.head = fresh.attention_out = fresh.mlp_out = fresh.usual;
  if (init == InitKind::kSmall) {
    const int64_t values = shape.heads * (shape.latent ? shape.latent->value_dim : shape.head_dim);
    fresh.attention_out = 2 / (static_cast<double>(blocks_run) * root(values));
    fresh.mlp_out = 2 / (static_cast<double>(blocks_run) * root(shape.mlp_width));
  } else if (init == InitKind::kDeepseek) {
    fresh.head = 1 / root(shape.width);
    fresh.head_cutoff = init_cutoff.value_or(3);
    // As a head, an embedding of deviation 1 would give logits as large as the root of the width.
    fresh.embedding = shape.tied ? fresh.head : 1;
    fresh.by_depth = true;
  } else if (init == InitKind::kHuginn || shape.naming == Naming::kGpt2) {
    fresh.attention_out = fresh.mlp_out = fresh.usual / root(2 * blocks_run);
  }
  fresh.cutoff = init_cutoff.value_or(init == InitKind::kHuginn ? 3 : 0);
  if (init_zero_outputs) fresh.head = fresh.attention_out = fresh.mlp_out = 0;
  shape.embedding_dropout = embedding_dropout;
  shape.residual_dropout = residual_dropout;
}

}  // namespace ingot::model
