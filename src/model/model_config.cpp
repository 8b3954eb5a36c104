#include "model/model_config.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/units.h"
#include "model/family.h"

namespace ingot::model {
namespace {

/// The fewest heads, in whole groups, that split the width into even parts of at most `size`.
int64_t default_heads(int64_t width, int64_t kv_heads, std::optional<int64_t> size) {
  const int64_t usual_size = width >= 2048 ? 128 : (width >= 256 ? 64 : 32);
  for (const int64_t heads : divisors(width)) {
    const int64_t part = width / heads;
    if (heads % kv_heads == 0 && part <= size.value_or(usual_size) && part % 2 == 0) return heads;
  }
  return kv_heads;
}

}  // namespace

void ShapeConfig::describe(config::Keys& key) {
  // The upper limits keep every product of sizes within 64 bits.
  const auto size = [&](std::string_view name, config::Auto<int64_t>& field, double most,
                        std::string help) {
    key(name, field, std::move(help)).at_least(1).at_most(most);
  };
  size("vocab_size", vocab_size, 1 << 24,
       "Rows of the embedding; auto is the tokenizer's size, or enough for a token file's ids.");
  size("hidden_size", hidden_size, 1 << 18, "Width of the residual stream; auto suits the data.");
  size("intermediate_size", intermediate_size, 1 << 20,
       "Width of the MLP; auto is 8/3 of hidden_size, rounded up to a multiple of 64.");
  size("num_hidden_layers", num_hidden_layers, 1 << 12, "Blocks; auto suits the data.");
  size("num_attention_heads", num_attention_heads, 1 << 12,
       "Query heads; auto gives heads of 32 to 128 channels, by width.");
  size("num_key_value_heads", num_key_value_heads, 1 << 12,
       "Key and value heads, each shared by a group of query heads; auto is one for each.");
  size("head_dim", head_dim, 1 << 12, "Channels of a head; auto is hidden_size over the heads.");
  size("max_position_embeddings", max_position_embeddings, 1 << 30,
       "The context for evaluation and generation; auto is train.seq_len.");
  key("tie_word_embeddings", tie_word_embeddings, "Whether the head is the embedding matrix.");
  key("attention_bias", attention_bias, "Biases on the four attention projections.");
  key("mlp_bias", mlp_bias, "Biases on the three MLP projections.");
  key("hidden_act", hidden_act, "The MLP gate's activation.").one_of({"silu"});
  key("rms_norm_eps", rms_norm_eps, "Added to the mean square in every norm.").above(0);
  key("initializer_range", initializer_range, "Deviation of fresh matrices.").at_least(0);
  key("rope_theta", rope_theta, "Base of the rotary frequencies.").above(1);
  key("rope_scaling", rope_scaling, "Stretches the rotary frequencies for a longer context.");
  key("rope_parameters", rope_parameters, "The newer spelling of rope_scaling, with the same keys.")
      .nested = nullptr;
}

void ShapeConfig::unify_rope() {
  if (rope_parameters && !rope_scaling) rope_scaling = rope_parameters;
  if (rope_parameters) rope_theta = rope_parameters->rope_theta.value_or(rope_theta);
  rope_parameters.reset();
  if (!rope_scaling) return;
  RopeScaling& scaling = *rope_scaling;
  rope_theta = std::exchange(scaling.rope_theta, std::nullopt).value_or(rope_theta);
  if (!scaling.rope_type) scaling.rope_type = scaling.type;
  scaling.type.reset();
  if (!scaling.rope_type && scaling.factor) {
    throw InputError({.key = "model.rope_scaling",
                      .cause = "it has a factor but no rope_type",
                      .fix = "add a rope_type: linear, llama3 or yarn"});
  }
  if (scaling.rope_type.value_or("default") == "default") rope_scaling.reset();
}

Shape ShapeConfig::settle() {
  unify_rope();
  const int64_t width = hidden_size.value();
  const int64_t heads =
      num_attention_heads.value_or(default_heads(width, num_key_value_heads.value_or(1), head_dim));
  const int64_t kv_heads = num_key_value_heads.value_or(heads);
  if (heads % kv_heads != 0) {
    throw InputError({
        .key = "model.num_key_value_heads",
        .cause =
            fmt::format("{} key/value heads cannot share {} query heads evenly", kv_heads, heads),
        .fix = fmt::format("use one of {}, or change model.num_attention_heads",
                           fmt::join(divisors(heads), ", ")),
    });
  }
  // transformers' Llama demands this even when head_dim is given.
  if (width % heads != 0) {
    throw InputError({
        .key = num_attention_heads ? "model.num_attention_heads" : "model.num_key_value_heads",
        .cause = fmt::format("{} heads cannot split a hidden_size of {} evenly", heads, width),
        .fix = fmt::format("use model.hidden_size={}, or a head count that divides it",
                           round_up(width, 2 * heads)),
    });
  }
  const int64_t size = head_dim.value_or(width / heads);
  if (size % 2 != 0) {
    throw InputError({
        .key = head_dim ? "model.head_dim" : "model.hidden_size",
        .cause = fmt::format("a head of {} channels cannot be turned in pairs by the rotary "
                             "embedding ({} heads, hidden_size {})",
                             size, heads, width),
        .fix = fmt::format("set model.head_dim={}, or another even number", size + 1),
    });
  }
  num_attention_heads = heads;
  num_key_value_heads = kv_heads;
  head_dim = size;
  intermediate_size = intermediate_size.value_or(round_up(width * 8 / 3, 64));
  const int64_t context = max_position_embeddings.value();
  return {
      .vocab = vocab_size.value(),
      .width = width,
      .mlp_width = intermediate_size.value(),
      .layers = num_hidden_layers.value(),
      .heads = heads,
      .kv_heads = kv_heads,
      .head_dim = size,
      .context = context,
      .tied = tie_word_embeddings,
      .attention_bias = attention_bias,
      .mlp_bias = mlp_bias,
      .norm_eps = rms_norm_eps,
      .init_deviation = initializer_range,
      .rope = make_rope(size, rope_theta, rope_scaling, context),
      .attention_scale = 1 / std::sqrt(static_cast<double>(size)),
  };
}

void ModelConfig::describe(config::Keys& key) {
  key("from", from,
      "A Hugging Face model to start from. Its config.json replaces the defaults below.");
  key("config", config, "The same, but takes only the shape and tokenizer, with fresh weights.");
  key("arch", arch, "The model family.").one_of(family_names());
  shape.describe(key);
  key.section("mup", mup);
}

}  // namespace ingot::model
