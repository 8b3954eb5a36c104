#include "train/idle_model_keys.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/console.h"
#include "base/pattern.h"
#include "config/changes.h"

namespace ingot::train {
namespace {

/// The keys of `part`, but for the one that turns it on.
template <class Part>
std::vector<std::string> model_key_names(Part part, const std::string& on_switch) {
  std::vector<std::string> names;
  for (const auto& key : config::Keys::of(part).list()) {
    if (key.name != on_switch) names.push_back("model." + key.name);
  }
  return names;
}

bool trains_a_router(const Plan& plan) {
  const TrainConfig& train = plan.config.train;
  if (train.only.empty() || train.only_steps.value > 0) return true;
  for (const auto& unit : plan.work.units) {
    for (const auto& spec : unit) {
      if (!model::is_router_module(model::module_of(spec.name)) ||
          spec.kind == params::Kind::kStatistic)
        continue;
      for (size_t index = 0; index < train.only.size(); ++index) {
        if (pattern_matches(train.only[index], spec.name, fmt::format("train.only.{}", index)))
          return true;
      }
    }
  }
  return false;
}

/// Null if the key of train.balance has an effect.
const char* why_balance_is_idle(const std::string& key, const Plan& plan) {
  const auto& experts = plan.work.shape.experts;
  if (!experts) return "the model has no experts";
  if (key == "router_aux_scope")
    return experts->biased && experts->aux_weight == 0 ? "model.router_aux_loss_coef is 0"
                                                       : nullptr;
  if (!experts->biased) return "model.router_bias is off";
  if (plan.work.shape.lora) return "LoRA leaves the routers' biases as they are";
  return trains_a_router(plan) ? nullptr : "train.only freezes the routers, and their biases too";
}

/// Of the fields that its rope_type does not read.
void warn_of_idle_scaling(const std::string& key, const model::RopeScaling& scaling, bool latent) {
  config::ChangedKeys fields{config::changed_keys(scaling), key + "."};
  const auto type = scaling.rope_type.value_or(scaling.type.value_or("default"));
  const auto reason = "the rope_type is " + type;
  const bool plain = type == "default";
  const bool yarn = type == "yarn";
  fields.warn_if(scaling.type != type, {"type"}, reason);
  fields.warn_if(plain && (scaling.rope_type || scaling.type), {"factor"}, reason);
  fields.warn_if(plain || type == "linear" || type == "dynamic",
                 {"original_max_position_embeddings"}, reason);
  fields.warn_if(type != "llama3", {"low_freq_factor", "high_freq_factor"}, reason);
  fields.warn_if(type != "longrope", {"short_factor", "long_factor"}, reason);
  fields.warn_if(!yarn && type != "longrope", {"attention_factor"}, reason);
  fields.warn_if(!yarn, {"beta_fast", "beta_slow", "mscale", "truncate"}, reason);
  fields.warn_if(!yarn && (plain || !latent), {"mscale_all_dim"}, reason);
  fields.warn_if(scaling.attention_factor || !scaling.mscale_all_dim, {"mscale"},
                 "it needs mscale_all_dim, and no attention_factor");
}

void warn_of_idle_rotary_keys(const model::ModelConfig& model, config::ChangedKeys& changed) {
  const model::ShapeConfig& shape = model.shape;
  changed.warn_if(model.base().naming == model::Naming::kGpt2,
                  {"model.rope_theta", "model.rope_local_base_freq", "model.partial_rotary_factor"},
                  "GPT-2 has no rotary embedding");
  changed.warn_if(shape.latent.is_on(), {"model.partial_rotary_factor"},
                  "latent attention turns model.qk_rope_head_dim channels");
  const auto& newer = shape.rope_parameters;
  changed.warn_if(shape.rope_scaling && newer && (newer->rope_type || newer->type),
                  {"model.rope_parameters"},
                  "model.rope_scaling is set too, and gives the rope_type");
  for (const auto& [key, scaling] :
       {std::pair{"model.rope_scaling", &shape.rope_scaling},
        {"model.rope_parameters", &newer},
        {"model.rope_local_scaling", &shape.family.rope_local_scaling}}) {
    if (!*scaling || !changed.has(key)) continue;
    warn_of_idle_scaling(key, **scaling, shape.latent.is_on());
    const bool is_local = scaling == &shape.family.rope_local_scaling;
    changed.warn_if((*scaling)->rope_theta.has_value(),
                    {is_local ? "model.rope_local_base_freq" : "model.rope_theta"},
                    fmt::format("{}.rope_theta replaces it", key));
  }
}

void warn_of_idle_attention_keys(const model::ModelConfig& model, config::ChangedKeys& changed) {
  const model::FamilyKeys& family = model.shape.family;
  const bool has_window = family.sliding_window || family.rope_local_base_freq;
  const std::vector<std::string> rules{"model.max_window_layers", "model.sliding_window_pattern"};
  changed.warn_if(!has_window, {"model.layer_types", rules[0], rules[1]},
                  "model.sliding_window is not set");
  changed.warn_if(!has_window && family.use_sliding_window, {"model.use_sliding_window"},
                  "model.sliding_window is not set");
  changed.warn_if(!family.use_sliding_window, {"model.layer_types", rules[0], rules[1]},
                  "model.use_sliding_window is off");
  changed.warn_if(family.layer_types && !family.layer_types->empty(), rules,
                  "model.layer_types says which blocks slide; set that to null");
  changed.warn_if(model.mup.base_width.has_value(),
                  {"model.query_pre_attn_scalar", "model.scale_attn_weights"},
                  "muP divides the scores by model.head_dim");
  changed.warn_if(!family.scale_attn_weights, {"model.query_pre_attn_scalar"},
                  "model.scale_attn_weights is off");
}

void warn_of_idle_loop_keys(const model::RecurrenceConfig& loop, config::ChangedKeys& changed) {
  changed.warn_if(loop.sampler == model::DepthSampler::kFixed,
                  {"recurrence.sigma", "recurrence.draws"}, "the sampler is fixed");
  changed.warn_if(loop.warmup.value == 0, {"recurrence.warmup_shape"}, "recurrence.warmup is 0");
  changed.warn_if(loop.backprop_warmup.value == 0, {"recurrence.backprop_start"},
                  "recurrence.backprop_warmup is 0");
}

/// Of a settled schedule.
void warn_of_idle_window_keys(const model::WindowSchedule& window) {
  config::ChangedKeys changed{config::changed_keys(window), "train.window."};
  changed.warn_if(!window.yarn, {"yarn_alpha", "yarn_beta"}, "train.window.yarn is off");
  changed.warn_if(window.rate == 0 || window.end == window.start, {"yarn"},
                  "the window never grows");
}

}  // namespace

void warn_of_idle_model_keys(Plan& plan) {
  const RunConfig& run = plan.config;
  const model::ShapeConfig& shape = run.model.shape;
  config::ChangedKeys& changed = plan.changed;
  warn_of_idle_rotary_keys(run.model, changed);
  warn_of_idle_attention_keys(run.model, changed);
  run.model.scores.warn_of_idle_keys(
      plan.source ? plan.source->config({.has_fresh_weights = true}).scores : model::ScoreKeys());
  changed.warn_if(shape.options.anchor.kind == model::AnchorKind::kNone,
                  {"model.anchor_mix", "model.anchor_norm", "model.anchor_granularity",
                   "model.anchor_init", "model.anchor_dynamic_size"},
                  "model.anchor is none");
  changed.warn_if(!shape.options.embedding_mix, {"model.embedding_mix_init"},
                  "model.embedding_mix is off");
  changed.warn_if(!shape.training.uses_initializer_range(), {"model.initializer_range"},
                  "model.init is not normal");
  changed.warn_if(!shape.experts.is_on(), model_key_names(shape.experts, "num_experts"),
                  "model.num_experts is 0");
  changed.warn_if(!shape.latent.is_on(), model_key_names(shape.latent, "kv_lora_rank"),
                  "model.kv_lora_rank is 0");
  const model::ExpertKeys& experts = shape.experts;
  changed.warn_if(experts.is_on() && experts.first_k_dense_replace == 0 &&
                      experts.decoder_sparse_step == 1 && experts.mlp_only_layers.empty(),
                  {"model.mlp_bias", "model.mlp_inner_norm"},
                  "every block has experts, which lack it");
  if (run.model.is_recurrent()) warn_of_idle_loop_keys(run.recurrence, changed);
}

void warn_of_idle_init_keys(Plan& plan) {
  plan.changed.warn_if(plan.fresh_tensors.empty(),
                       {"model.init", "model.initializer_range", "model.init_cutoff",
                        "model.init_zero_outputs", "model.anchor_init", "model.embedding_mix_init"},
                       "model.from gives all the weights");
}

void warn_of_idle_keys_of_shape(const config::Value& given, Plan& plan) {
  const model::Shape& shape = plan.work.shape;
  for (const auto& key : config::changed_keys(plan.config.train.balance)) {
    if (const char* reason = why_balance_is_idle(key, plan))
      config::warn_idle("train." + key, reason);
  }
  if (plan.config.train.window) warn_of_idle_window_keys(*plan.config.train.window);
  const model::FamilyKeys& family = plan.config.model.shape.family;
  // Qwen's configs turn windows off in other fields.
  constexpr const char* kNoneSlides =
      "no block slides; set model.use_sliding_window=true and "
      "model.layer_types=[sliding_attention]";
  plan.changed.warn_if(
      family.sliding_window && std::ranges::none_of(shape.layers, &model::LayerShape::window),
      {"model.sliding_window"}, kNoneSlides);
  plan.changed.warn_if(
      family.rope_local_base_freq && std::ranges::none_of(shape.layers, &model::LayerShape::rope),
      {"model.rope_local_base_freq", "model.rope_local_scaling"}, kNoneSlides);
  const auto differs = [&](const char* key, int64_t settled) {
    const config::Value* value = given.find(key);
    const auto number = value == nullptr ? std::nullopt : config::as_number(*value);
    return number && *number != static_cast<double>(settled);
  };
  if (shape.latent && differs("model.num_key_value_heads", shape.kv_heads))
    config::warn_idle("model.num_key_value_heads", "in latent attention each head has its keys");
  if (shape.latent && differs("model.head_dim", shape.head_dim))
    config::warn_idle("model.head_dim", "it is model.qk_nope_head_dim plus qk_rope_head_dim");

  const model::ExpertKeys& experts = plan.config.model.shape.experts;
  if (!experts.is_on()) return;
  if (!shape.experts) {
    config::warn_idle("model.num_experts",
                      "model.first_k_dense_replace, decoder_sparse_step and mlp_only_layers leave "
                      "no block to experts");
  }
  if (shape.experts && experts.num_experts > 1 && experts.num_experts_per_tok == 1 &&
      experts.norm_topk_prob) {
    console::warn(
        "the loss cannot train the routers: model.norm_topk_prob makes the weight of a token's one "
        "expert 1, whatever its score. Set it to false");
  }
  for (const int64_t layer : experts.mlp_only_layers) {
    if (layer < shape.depth()) continue;
    config::warn_idle(fmt::format("{} in model.mlp_only_layers", layer),
                      fmt::format("the last block is {}", shape.depth() - 1));
  }
}

}  // namespace ingot::train
