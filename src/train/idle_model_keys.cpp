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

}  // namespace

void warn_of_idle_model_keys(RunConfig defaults, const Plan& plan) {
  const RunConfig& run = plan.config;
  if (run.train.window) defaults.train.window.emplace();
  const auto usual = config::Keys::of(defaults).write();
  const auto now = plan.resolved();
  const auto idle = [&](bool is_idle, const char* reason, const std::vector<std::string>& keys) {
    if (!is_idle) return;
    for (const auto& key : keys) {
      if (to_inline_yaml(*now.find(key)) != to_inline_yaml(*usual.find(key)))
        config::warn_idle(key, reason);
    }
  };
  const model::ShapeConfig& shape = run.model.shape;
  const model::FamilyKeys& family = shape.family;
  const bool marks_none = family.layer_types &&
                          std::ranges::count(*family.layer_types, model::LayerType::kSliding) == 0;
  // Qwen's configs turn windows off in other fields.
  idle(family.sliding_window && (!family.use_sliding_window || marks_none),
       "no block slides; set model.use_sliding_window=true and "
       "model.layer_types=[sliding_attention]",
       {"model.sliding_window"});
  idle(!family.sliding_window && !family.rope_local_base_freq, "model.sliding_window is not set",
       {"model.layer_types", "model.max_window_layers", "model.sliding_window_pattern"});
  idle(shape.options.anchor.kind == model::AnchorKind::kNone, "model.anchor is none",
       {"model.anchor_mix", "model.anchor_norm", "model.anchor_granularity", "model.anchor_init",
        "model.anchor_dynamic_size"});
  idle(!shape.options.embedding_mix, "model.embedding_mix is off", {"model.embedding_mix_init"});
  idle(!shape.training.uses_initializer_range(), "model.init is not normal",
       {"model.initializer_range"});
  idle(run.model.base().naming == model::Naming::kGpt2, "GPT-2 has no rotary embedding",
       {"model.rope_theta", "model.rope_local_base_freq", "model.partial_rotary_factor"});
  idle(!shape.experts.is_on(), "model.num_experts is 0",
       model_key_names(shape.experts, "num_experts"));
  idle(!shape.latent.is_on(), "model.kv_lora_rank is 0",
       model_key_names(shape.latent, "kv_lora_rank"));
  const model::ExpertKeys& experts = shape.experts;
  idle(experts.is_on() && experts.first_k_dense_replace == 0 && experts.decoder_sparse_step == 1 &&
           experts.mlp_only_layers.empty(),
       "every block has experts, which lack it", {"model.mlp_bias", "model.mlp_inner_norm"});
  idle(shape.latent.is_on(), "latent attention turns model.qk_rope_head_dim channels",
       {"model.partial_rotary_factor"});
  idle(run.train.window && !run.train.window->yarn, "train.window.yarn is off",
       {"train.window.yarn_alpha", "train.window.yarn_beta"});
  if (!run.model.is_recurrent()) return;
  const model::RecurrenceConfig& loop = run.recurrence;
  idle(loop.sampler == model::DepthSampler::kFixed, "the sampler is fixed", {"recurrence.sigma"});
  idle(loop.warmup.value == 0, "recurrence.warmup is 0", {"recurrence.warmup_shape"});
  idle(loop.backprop_warmup.value == 0, "recurrence.backprop_warmup is 0",
       {"recurrence.backprop_start"});
}

void warn_of_idle_keys_of_shape(const config::Value& given, const Plan& plan) {
  const model::Shape& shape = plan.work.shape;
  for (const auto& key : config::changed_keys(plan.config.train.balance)) {
    if (const char* reason = why_balance_is_idle(key, plan))
      config::warn_idle("train." + key, reason);
  }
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
