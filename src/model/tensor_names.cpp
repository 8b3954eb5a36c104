#include "model/tensor_names.h"

#include <fmt/format.h>

namespace ingot::model {
namespace {

std::string block_prefix(const Shape& shape, int64_t layer) {
  if (!shape.loop) {
    return fmt::format("{}.{}.", shape.naming == Naming::kGpt2 ? "transformer.h" : "model.layers",
                       layer);
  }
  const LoopShape& loop = *shape.loop;
  if (layer < loop.first) return fmt::format("transformer.prelude.{}.", layer);
  if (layer < loop.end) return fmt::format("transformer.core_block.{}.", layer - loop.first);
  return fmt::format("transformer.coda.{}.", layer - loop.end);
}

/// In the order in which the block meets them.
std::vector<std::string> norm_modules(const Shape& shape) {
  if (shape.naming == Naming::kGpt2) return {"ln_1", "ln_2"};
  if (shape.naming == Naming::kRecurrent) return {"norm_1", "norm_2", "norm_3", "norm_4"};
  if (shape.norm.position == NormPosition::kAfter) {
    return {"post_attention_layernorm", "post_feedforward_layernorm"};
  }
  return {"input_layernorm", "post_attention_layernorm", "pre_feedforward_layernorm",
          "post_feedforward_layernorm"};
}

NormNames norms_of_branch(const Shape& shape, const std::string& prefix, size_t branch) {
  const auto modules = norm_modules(shape);
  const auto nth = [&](size_t index) { return prefix + modules.at(index); };
  switch (shape.norm.position) {
    case NormPosition::kBefore:
      return {.before = nth(branch)};
    case NormPosition::kAfter:
      return {.after = nth(branch)};
    case NormPosition::kBoth:
      return {.before = nth(branch), .after = nth(branch)};
    case NormPosition::kEachSide:
      return {.before = nth(2 * branch), .after = nth(2 * branch + 1)};
    case NormPosition::kSandwich:
      break;
  }
  return {.before = nth(2 * branch), .of_sum = nth(2 * branch + 1)};
}

}  // namespace

OuterNames outer_names(const Shape& shape) {
  if (shape.naming == Naming::kLlama) {
    return {.root = "model.", .embedding = "model.embed_tokens", .final_norm = "model.norm"};
  }
  return {.root = "transformer.",
          .embedding = "transformer.wte",
          .positions = "transformer.wpe",
          .final_norm = "transformer.ln_f"};
}

BlockNames block_names(const Shape& shape, int64_t layer) {
  const auto prefix = block_prefix(shape, layer);
  const auto attention = prefix + (shape.naming == Naming::kLlama ? "self_attn." : "attn.");
  const auto mlp = prefix + "mlp.";
  BlockNames names{.attention = attention,
                   .mlp = mlp,
                   .norms = {norms_of_branch(shape, prefix, 0), norms_of_branch(shape, prefix, 1)}};
  if (shape.naming == Naming::kLlama) {
    names.qkv = {attention + "q_proj", attention + "k_proj", attention + "v_proj"};
    names.out = attention + "o_proj";
    if (shape.mlp.gated) names.widen = {mlp + "gate_proj"};
    names.widen.push_back(mlp + "up_proj");
    names.down = mlp + "down_proj";
    return names;
  }
  const bool gpt2 = shape.naming == Naming::kGpt2;
  names.qkv = {attention + (gpt2 ? "c_attn" : "Wqkv")};
  names.out = attention + (gpt2 ? "c_proj" : "proj");
  names.widen = {mlp + (gpt2 ? "c_fc" : "fc")};
  names.down = mlp + (gpt2 ? "c_proj" : "proj");
  names.transposed = is_stored_transposed(names.out);
  return names;
}

bool is_stored_transposed(const std::string& name) { return name.find(".c_") != std::string::npos; }

}  // namespace ingot::model
