#include "model/model_config.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/units.h"
#include "config/changes.h"
#include "config/settings.h"
#include "model/recurrent_fields.h"

namespace ingot::model {
namespace {

using ops::cpu::Activation;

const std::map<std::string, Activation>& activations() {
  static const std::map<std::string, Activation> table{
      {"silu", Activation::kSilu},          {"swish", Activation::kSilu},
      {"relu", Activation::kRelu},          {"sigmoid", Activation::kSigmoid},
      {"gelu", Activation::kGelu},          {"gelu_new", Activation::kGeluTanh},
      {"gelu_fast", Activation::kGeluTanh}, {"gelu_pytorch_tanh", Activation::kGeluTanh}};
  return table;
}

/// The fewest heads, in whole groups, that split the width into even parts of at most `size`.
int64_t default_heads(int64_t width, int64_t kv_heads, std::optional<int64_t> size) {
  const int64_t usual_size = width >= 2048 ? 128 : (width >= 256 ? 64 : 32);
  for (const int64_t heads : divisors(width)) {
    const int64_t part = width / heads;
    if (heads % kv_heads == 0 && part <= size.value_or(usual_size) && part % 2 == 0) return heads;
  }
  return kv_heads;
}

void settle_heads(ShapeConfig& keys, bool must_split_width, bool turns) {
  const int64_t width = keys.hidden_size.value();
  const int64_t heads = keys.num_attention_heads.value_or(
      default_heads(width, keys.num_key_value_heads.value_or(1), keys.head_dim));
  const int64_t kv_heads = keys.num_key_value_heads.value_or(heads);
  if (heads % kv_heads != 0) {
    throw InputError({
        .key = "model.num_key_value_heads",
        .cause =
            fmt::format("{} key/value heads cannot share {} query heads evenly", kv_heads, heads),
        .fix = fmt::format("use one of {}, or change model.num_attention_heads",
                           fmt::join(divisors(heads), ", ")),
    });
  }
  if (width % heads != 0 && (must_split_width || !keys.head_dim)) {
    throw InputError({
        .key = keys.num_attention_heads ? "model.num_attention_heads" : "model.num_key_value_heads",
        .cause = fmt::format("{} heads cannot split a hidden_size of {} evenly", heads, width),
        .fix = fmt::format("use model.hidden_size={}, or a head count that divides it",
                           round_up(width, 2 * heads)),
    });
  }
  const int64_t size = keys.head_dim.value_or(width / heads);
  if (turns && size % 2 != 0) {
    throw InputError({
        .key = keys.head_dim ? "model.head_dim" : "model.hidden_size",
        .cause = fmt::format("a head of {} channels cannot be turned in pairs by the rotary "
                             "embedding ({} heads, hidden_size {})",
                             size, heads, width),
        .fix = fmt::format("set model.head_dim={}, or another even number", size + 1),
    });
  }
  keys.num_attention_heads = heads;
  keys.num_key_value_heads = kv_heads;
  keys.head_dim = size;
}

/// Every head has its own keys, whose size follows from other keys than head_dim.
void settle_latent_heads(ShapeConfig& keys) {
  const int64_t width = keys.hidden_size.value();
  const int64_t heads = keys.num_attention_heads.value_or(default_heads(width, 1, std::nullopt));
  keys.num_attention_heads = keys.num_key_value_heads = heads;
  keys.head_dim = keys.latent.settle(width, heads);
}

int64_t default_mlp_width(const ShapeConfig& keys, const Family& family) {
  const int64_t width = keys.hidden_size.value();
  if (!keys.options.mlp_gated) return 4 * width;
  const double exact = family.mlp_ratio * static_cast<double>(width);
  const auto whole = static_cast<int64_t>(exact + 1e-9);
  return family.mlp_ratio == std::floor(family.mlp_ratio) ? whole : round_up(whole, 64);
}

/// Keys that only another family has.
void refuse_foreign_keys(const ModelConfig& model) {
  if (model.base_model_type && !family_named(model.arch).is_preset) {
    throw InputError({.key = "model.base_model_type",
                      .cause = fmt::format("{} is a family of its own", model.arch),
                      .fix = "remove the key, or set model.arch to exoformer or normformer"});
  }
  if (model.base().naming == Naming::kGpt2 && model.shape.rope_scaling) {
    throw InputError({.key = "model.rope_scaling",
                      .cause = "GPT-2 has no rotary embedding",
                      .fix = "remove the key"});
  }
  const auto of_loop = config::changed_keys(model.shape.loop);
  if (model.is_recurrent() || of_loop.empty()) return;
  throw InputError({.key = "model." + of_loop.front(),
                    .cause = "the model is not recurrent",
                    .fix = "remove the key, or set model.arch=recurrent"});
}

void settle_loop(ModelConfig& model, Shape& shape) {
  const LoopKeys& loop = model.shape.loop;
  if (loop.layers() != shape.depth()) {
    throw InputError(
        {.key = "model.num_hidden_layers",
         .cause = fmt::format("the prelude, core and coda have {} blocks", loop.layers()),
         .fix = "remove the key, and set model.prelude_layers, core_layers and coda_layers"});
  }
  auto& deviation = model.loop.state_std;
  deviation =
      deviation.value_or(usual_state_scale(loop.is_sandwich(), shape.width) * shape.embed_scale);
  loop.apply(shape, *deviation);
}

/// Whether `part` differs from `usual` in a key that changes the function and that `family`'s class
/// does not read.
template <class Part>
bool goes_beyond(const Family& family, const Part& part, const Part& usual) {
  return std::ranges::any_of(config::changed_keys(part, usual), [&](const std::string& key) {
    return !key.starts_with("anchor_") && !key.ends_with("_init") && !family.owns(key);
  });
}

bool computes_experts(const Family& family, const ExpertKeys& keys, const ExpertKeys& usual) {
  if (!usual.is_on()) return !keys.is_on();
  // These classes always have a shared MLP, and look for the best two experts of a group.
  if (usual.router_bias && (keys.num_experts < 2 || keys.n_shared_experts == 0)) return false;
  return !goes_beyond(family, keys, usual);
}

bool computes_latents(const ShapeConfig& keys, const LatentKeys& usual) {
  if (!usual.is_on()) return !keys.latent.is_on();
  // DeepSeek's class reads the factor of any scaling.
  return keys.latent.is_on() && (!keys.rope_scaling || keys.rope_scaling->factor);
}

}  // namespace

void ShapeConfig::describe_common(config::Keys& key) {
  // The upper limits keep every product of sizes within 64 bits.
  const auto size = [&](std::string_view name, config::Auto<int64_t>& field, double most,
                        std::string help) {
    key(name, field, std::move(help)).at_least(1).at_most(most);
  };
  size("vocab_size", vocab_size, 1 << 24,
       "Rows of the embedding; auto is the tokenizer's size, or enough for a token file's ids.");
  size("hidden_size", hidden_size, 1 << 18, "Width of the residual stream; auto suits the data.");
  size("intermediate_size", intermediate_size, 1 << 20,
       "Width of the MLP; auto is 8/3 of hidden_size, rounded up to a multiple of 64. It is twice "
       "hidden_size for exoformer, and four times without a gate.");
  size("num_hidden_layers", num_hidden_layers, 1 << 12, "Blocks; auto suits the data.");
  size("num_attention_heads", num_attention_heads, 1 << 12,
       "Query heads; auto gives heads of 32 to 128 channels, by width.");
  size("num_key_value_heads", num_key_value_heads, 1 << 12,
       "Key and value heads, each shared by a group of query heads; auto is one for each.");
  size("head_dim", head_dim, 1 << 12, "Channels of a head; auto is hidden_size over the heads.");
  size("max_position_embeddings", max_position_embeddings, 1 << 30,
       "The context for evaluation and generation; auto is train.seq_len.");
  key("tie_word_embeddings", tie_word_embeddings, "Whether the head is the embedding matrix.");
  std::vector<std::string> names;
  for (const auto& [name, activation] : activations()) names.push_back(name);
  key("hidden_act", hidden_act,
      "The MLP's activation. gelu is exact, and its other forms use tanh.")
      .one_of(names);
  key("rms_norm_eps", rms_norm_eps, "Added to the mean square in every norm.").above(0);
  key("initializer_range", initializer_range, "Deviation of fresh matrices.").at_least(0);
  key("attention_dropout", attention_dropout, "Drop rate of attention's probabilities.")
      .at_least(0)
      .below(1);
  key("rope_theta", rope_theta, "Base of the rotary frequencies.").above(1);
  key("rope_scaling", rope_scaling, "Stretches the rotary frequencies for a longer context.");
  key("rope_parameters", rope_parameters, "The newer spelling of rope_scaling, with the same keys.")
      .nested = nullptr;
}

void ShapeConfig::describe(config::Keys& key) {
  describe_common(key);
  family.describe(key);
  experts.describe(key);
  latent.describe(key);
  options.describe(key);
  training.describe(key);
  loop.describe(key);
}

void ShapeConfig::unify_rope() {
  if (rope_parameters && !rope_scaling) rope_scaling = rope_parameters;
  if (rope_parameters) rope_theta = rope_parameters->rope_theta.value_or(rope_theta);
  rope_parameters.reset();
  unify_scaling(rope_theta, rope_scaling);
  family.unify_rope();
}

void read_keys(const config::Keys& keys, const Json& values, const std::string& place) {
  keys.read(config::from_json(values, place));
}

ModelConfig ModelConfig::of(const std::string& arch,
                            const std::optional<std::string>& base_model_type,
                            const std::optional<std::string>& block) {
  ModelConfig model{.arch = arch, .base_model_type = base_model_type};
  const auto keys = config::Keys::of(model.shape);
  read_keys(keys, family_named(arch).defaults);
  read_keys(keys, model.base().defaults);
  if (block && model.is_recurrent()) {
    model.shape.loop.block = block;
    read_keys(keys, block_defaults(*block));
  }
  return model;
}

void ModelConfig::describe(config::Keys& key) {
  key("from", from,
      "A Hugging Face model to start from. Its config.json replaces the defaults below.");
  key("config", config, "The same, but takes only the shape and tokenizer, with fresh weights.");
  key("arch", arch, "The model family. It changes the defaults below, which are llama's.")
      .one_of(family_names());
  key("base_model_type", base_model_type,
      "The family that exoformer or normformer builds on; null is llama.")
      .one_of(base_model_types());
  shape.describe(key);
  key.section("mup", mup);
  scores.describe(key);
}

const Family& ModelConfig::base() const {
  const Family& named = family_named(arch);
  return named.is_preset ? *family_of_type(base_model_type.value_or("llama")) : named;
}

Shape ModelConfig::settle() {
  shape.unify_rope();
  refuse_foreign_keys(*this);
  const Family& family = base();
  const bool is_gpt2 = family.naming == Naming::kGpt2;
  if (shape.latent.is_on()) {
    settle_latent_heads(shape);
  } else {
    settle_heads(shape, family_named(arch).heads_split_width, /*turns=*/!is_gpt2);
  }
  shape.intermediate_size =
      shape.intermediate_size.value_or(default_mlp_width(shape, family_named(arch)));
  Shape settled{
      .vocab = shape.vocab_size.value(),
      .width = shape.hidden_size.value(),
      .mlp_width = shape.intermediate_size.value(),
      .heads = shape.num_attention_heads.value(),
      .kv_heads = shape.num_key_value_heads.value(),
      .head_dim = shape.head_dim.value(),
      .context = shape.max_position_embeddings.value(),
      .naming = family.naming,
      .tied = shape.tie_word_embeddings,
      .norm = {.eps = shape.rms_norm_eps, .gain_is_offset = family.gemma_norms},
      .attention = {.qkv_bias = family.qkv_bias, .dropout = shape.attention_dropout},
      .mlp = {.activation = activations().at(shape.hidden_act)},
  };
  if (!is_gpt2) {
    const int64_t turning = shape.latent.is_on() ? shape.latent.qk_rope_head_dim.value()
                                                 : shape.family.rotary_channels(settled.head_dim);
    settled.ropes = {make_rope(turning, shape.rope_theta, shape.rope_scaling, settled.context)};
  }
  shape.num_hidden_layers = shape.num_hidden_layers.value_or(shape.loop.layers());
  shape.family.apply(settled, *shape.num_hidden_layers);
  std::optional<NormPosition> fixed_norms;
  if (family.gemma_norms) fixed_norms = NormPosition::kEachSide;
  if (shape.loop.is_sandwich()) fixed_norms = NormPosition::kSandwich;
  if (auto& position = shape.options.norm_position; !position) {
    position = of(arch, base_model_type, shape.loop.block).shape.options.norm_position;
  }
  shape.options.apply(settled, fixed_norms);
  settled.attention.score_change = scores.chosen();
  if (is_recurrent()) settle_loop(*this, settled);
  if (!family.out_bias) settled.attention.out_bias = false;
  shape.latent.apply(settled, shape.rope_scaling);
  shape.experts.apply(settled);
  shape.training.apply(settled, shape.initializer_range,
                       settled.depth() + (loop.mean - 1) * shape.loop.core_layers);
  mup.apply(settled, shape.family.attention_scale(settled.head_dim));
  settled.mup.folded = saved_family().code.empty();
  return settled;
}

const Family& ModelConfig::saved_family() const {
  const Family& named = family_named(arch);
  if (!named.code.empty()) return named;
  ShapeConfig usual = of(arch).shape;
  const int64_t width = shape.hidden_size.value();
  usual.options.embed_scale =
      usual.options.embed_scale.value_or(std::sqrt(static_cast<double>(width)));
  if (named.switches_qk_norm && shape.options.qk_norm == QkNorm::kHead)
    usual.options.qk_norm = QkNorm::kHead;
  const bool is_gpt2 = named.naming == Naming::kGpt2;
  // GPT-2's class has one kind of head, and one matrix for q, k and v, which muP cannot be folded
  // into.
  const bool beyond_gpt2 = shape.num_key_value_heads != shape.num_attention_heads.value() ||
                           shape.head_dim.value() * shape.num_attention_heads.value() != width ||
                           mup.base_width;
  // Gemma's class takes only a whole number.
  const double scalar = shape.family.query_pre_attn_scalar.value_or(1);
  const bool fits =
      scalar == std::floor(scalar) && !goes_beyond(named, shape.family, usual.family) &&
      !goes_beyond(named, shape.options, usual.options) && !(is_gpt2 && beyond_gpt2) &&
      computes_experts(named, shape.experts, usual.experts) &&
      computes_latents(shape, usual.latent);
  return fits ? named : family_named("exoformer");
}

}  // namespace ingot::model
