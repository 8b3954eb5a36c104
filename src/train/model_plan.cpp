#include "train/model_plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/console.h"
#include "base/error.h"
#include "config/changes.h"
#include "hub/remote.h"
#include "model/decoder.h"
#include "train/idle_model_keys.h"

namespace ingot::train {
namespace {

/// The value of a key under `model`, if it was given, and not as auto.
const config::Value* given_model_key(const config::Value& given, const std::string& name) {
  const config::Value* value = given.find("model." + name);
  return value != nullptr && !value->is("auto") ? value : nullptr;
}

/// A resumed run reads the commit that it began with.
std::string pinned(const std::string& source, hub::Want want, Json& findings) {
  if (const Json pins = findings.value(kModelCommits, Json::object()); pins.contains(source))
    return pins[source];
  auto name = hub::pin_model(source, want);
  if (name != source) findings[kModelCommits] = Json::object({{source, name}});
  return name;
}

/// The stand-in also has the tokenizer, if that is gone too.
void open_stand_in(const fs::path& files, const std::string& source, Plan& plan) {
  auto& tokenizer = plan.config.text.tokenizer;
  std::string name = source;
  if (tokenizer && fs::path(tokenizer->source).is_absolute() && !fs::exists(tokenizer->source)) {
    name = tokenizer->source;
    tokenizer.reset();
  }
  plan.source = model::ModelFolder::copy_of(files, plan.findings.value(kAdapterBase, name));
}

/// Opens `plan.source`, and returns the name under which the run records it.
std::string open_folder(const std::string& given, const Site& site, Plan& plan) {
  if (site.stand_in) {
    open_stand_in(*site.stand_in, absolute_path(given), plan);
    return absolute_path(given);
  }
  const bool uses_weights = plan.config.model.from && site.uses_source_weights;
  auto name =
      pinned(given, uses_weights ? hub::Want::kWeightsLater : hub::Want::kConfigAndTokenizer,
             plan.findings);
  model::ModelFolder& folder =
      plan.source.emplace(uses_weights ? model::ModelFolder::with_weights_later(name)
                                       : model::ModelFolder(name, /*weights=*/false));
  if (folder.hides_block()) {
    Json& block = plan.findings["source_block"];
    if (block.is_null() && plan.config.model.from && site.fetches_weights) folder.fetch_weights();
    block = folder.settle_block(block.is_null() ? std::nullopt
                                                : std::optional(block.get<std::string>()));
  }
  return name;
}

void take_family_defaults(const config::Value& given, Plan& plan) {
  const model::ModelConfig named = read_run_config(given).model;
  const RunConfig defaults{
      .model = model::ModelConfig::of(named.arch, named.base_model_type, named.shape.loop.block)};
  plan.config = read_run_config(given, defaults);
  plan.changed = {config::changed_keys(plan.config, defaults)};
  warn_of_idle_model_keys(plan);
}

/// Not for a source that is here, nor for one that has replaced the source that it describes.
bool stands_in(const AssumedModel& assumed, const config::Value& given,
               const model::ModelConfig& named) {
  const config::Value* name = given_model_key(given, named.from ? "from" : "config");
  return name != nullptr && name->origin.order < assumed.order() &&
         !is_there((named.from ? named.from : named.config).value().source);
}

/// A source model's context grows to what it is trained on; one that the user set must suffice.
void check_context(const config::Value& given, RunConfig& run) {
  model::ShapeConfig& shape = run.model.shape;
  auto& context = shape.max_position_embeddings;
  const int64_t seq_len = run.train.seq_len.value();
  // That scaling is for sequences beyond the context.
  if (seq_len <= context.value() ||
      (shape.rope_scaling && shape.rope_scaling->rope_type == "dynamic"))
    return;
  const auto cause = fmt::format("rows of {} tokens are longer than the model's context of {}",
                                 seq_len, context.value());
  if (run.model.from && run.model.base().naming == model::Naming::kGpt2) {
    throw InputError({.key = "train.seq_len",
                      .cause = cause + ", where its table of positions ends",
                      .fix = "shorten them"});
  }
  if (given_model_key(given, "max_position_embeddings") != nullptr) {
    throw InputError({.key = "train.seq_len",
                      .cause = cause,
                      .fix = "shorten them, or raise model.max_position_embeddings"});
  }
  console::warn(cause + ", which is raised to match");
  // The context is also the default of this field, which must keep its meaning.
  for (auto* scaling : {&shape.rope_scaling, &shape.family.rope_local_scaling}) {
    if (*scaling && !(*scaling)->original_max_position_embeddings) {
      (*scaling)->original_max_position_embeddings = context;
    }
  }
  context = seq_len;
}

/// With fresh weights, what followed from the source's width follows from the new one.
void follow_width(const config::Value& given, const model::ModelConfig& source,
                  model::ModelConfig& model) {
  const int64_t width = source.shape.hidden_size.value();
  if (model.shape.hidden_size == width && model.shape.loop.block == source.shape.loop.block) return;
  model.loop.state_std.reset();
  auto& scale = model.shape.options.embed_scale;
  const bool is_root = scale && std::abs(*scale * *scale / static_cast<double>(width) - 1) < 1e-6;
  if (is_root && given_model_key(given, "embed_scale") == nullptr) scale.reset();
}

/// A run's config.yaml has the sum, which a later key for one of its parts makes stale.
void drop_stale_depth(const config::Value& given, model::ShapeConfig& shape) {
  const config::Value* sum = given_model_key(given, "num_hidden_layers");
  for (const char* part : {"prelude_layers", "core_layers", "coda_layers"}) {
    const config::Value* value = given_model_key(given, part);
    if (sum != nullptr && value != nullptr && value->origin.order > sum->origin.order)
      shape.num_hidden_layers.reset();
  }
}

void settle_recurrence(RunConfig& run) {
  model::RecurrenceConfig& keys = run.recurrence;
  if (!run.model.is_recurrent()) {
    model::refuse_recurrence_keys(config::changed_keys(keys));
    return;
  }
  model::LoopFields& loop = run.model.loop;
  keys.mean = loop.mean = keys.mean.value_or(loop.mean);
  keys.backprop = loop.backprop = keys.backprop.value_or(loop.backprop);
  if (keys.state_std) loop.state_std = keys.state_std;
}

/// Experts and latent attention take the place of trained matrices, which would be lost.
void refuse_replaced_parts(model::ModelConfig own, const model::Shape& wanted) {
  if (!own.shape.experts.is_on() && !own.shape.latent.is_on() && !wanted.experts && !wanted.latent)
    return;
  const model::Shape source = own.settle();
  constexpr const char* kFix =
      "keep it as the source has it, or use model.config for fresh weights";
  if (source.latent.has_value() != wanted.latent.has_value()) {
    throw InputError({.key = "model.kv_lora_rank",
                      .cause = fmt::format("the weights of model.from are {}of latent attention",
                                           source.latent ? "" : "not "),
                      .fix = kFix});
  }
  for (int64_t layer = 0; layer < std::min(source.depth(), wanted.depth()); ++layer) {
    if (source.layers[layer].sparse == wanted.layers[layer].sparse) continue;
    throw InputError(
        {.key = "model.num_experts",
         .cause = fmt::format("block {} of model.from has {}", layer,
                              source.layers[layer].sparse ? "experts, which cannot become one MLP"
                                                          : "one MLP, which cannot become experts"),
         .fix = kFix});
  }
}

/// The tensors that options have added to the source's. No other may be missing from its files.
params::Names added_tensors(const Plan& plan) {
  model::ModelConfig own = plan.source.value().config();
  const model::ShapeConfig& wanted = plan.config.model.shape;
  if (own.base().naming != plan.work.shape.naming) return {};
  own.shape.num_hidden_layers = wanted.num_hidden_layers;
  own.shape.loop.prelude_layers = wanted.loop.prelude_layers;
  own.shape.loop.core_layers = wanted.loop.core_layers;
  own.shape.loop.coda_layers = wanted.loop.coda_layers;
  own.shape.tie_word_embeddings = wanted.tie_word_embeddings;
  params::Names added;
  for (const auto& unit : plan.work.units) {
    for (const auto& spec : unit) added.insert(spec.name);
  }
  for (const auto& unit : model::Decoder::parameters(own.settle())) {
    for (const auto& spec : unit) added.erase(spec.name);
  }
  return added;
}

void refuse_lora_misfits(const Plan& plan) {
  const RunConfig& run = plan.config;
  const auto refuse = [](const char* cause, const char* fix) {
    throw InputError({.key = "lora.rank", .cause = cause, .fix = fix});
  };
  if (!run.model.from) refuse("LoRA adapts a trained model, and there is none", "set model.from");
  if (run.model.mup.base_width)
    refuse("an adapter cannot hold muP's multipliers", "remove model.mup");
  if (plan.source && !run.model.scores.computes_as(plan.source->config().scores)) {
    refuse("an adapter cannot hold a change to the attention scores of its base",
           "train without LoRA, or leave model.score_change and its keys as the base has them");
  }
  if (run.train.only_steps.value > 0) {
    refuse("LoRA's base stays frozen, but train.only_steps would thaw it", "remove one of the two");
  }
}

void check_adapters(const Plan& plan, const model::LoraShape& lora) {
  const auto any_adapter = [&](const auto& has_module) {
    return std::ranges::any_of(plan.work.units, [&](const params::UnitSpec& unit) {
      return std::ranges::any_of(unit, [&](const params::ParameterSpec& spec) {
        return model::is_adapter(spec.name) && has_module(model::module_of(spec.name));
      });
    });
  };
  if (lora.dropout > 0 && any_adapter(model::is_of_routed_expert)) {
    throw InputError({.key = "lora.dropout",
                      .cause = "the adapters of routed experts cannot have dropout",
                      .fix = "set it to 0, or keep lora.match from matching mlp.experts"});
  }
  for (size_t index = 0; index < lora.match.size(); ++index) {
    const model::LoraShape alone{.match = {lora.match[index]}};
    if (any_adapter([&](const std::string& module) { return model::adapts(alone, module); }))
      continue;
    throw InputError(
        {.key = fmt::format("lora.match.{}", index),
         .cause = fmt::format("no projection's name matches {:?}", lora.match[index]),
         .fix =
             "give a regular expression for the matrices of the blocks; `ingot plan` lists them"});
  }
}

}  // namespace

void check_source_weights(Plan& plan) {
  plan.fresh_tensors = plan.source.value().check_weights(plan.work.units, added_tensors(plan));
  std::erase_if(plan.fresh_tensors, model::is_adapter);
  warn_of_idle_init_keys(plan);
  const auto adds = [&](std::string_view part) {
    return std::ranges::any_of(plan.fresh_tensors, [&](const std::string& name) {
      return name.find(part) != std::string::npos;
    });
  };
  if (adds(".dynamic.") && !adds(".mix.")) {
    console::warn(
        "model.anchor_dynamic_size adds scales that start at a half, so the model's mixed paths "
        "start at half their trained size");
  }
  if (!plan.work.shape.lora || plan.fresh_tensors.empty()) return;
  throw InputError(
      {.key = "lora.rank",
       .cause = fmt::format("an adapter cannot add {} to its base", plan.fresh_tensors.front()),
       .fix = "train without LoRA, or use train.only to freeze the rest"});
}

void open_source(const config::Value& given, const Site& site, Plan& plan) {
  const model::ModelConfig named = plan.config.model;
  if (named.from && named.config) {
    throw InputError({.key = "model.config",
                      .cause = "model.from is set too, and brings its own shape",
                      .fix = "keep model.from for its weights, or model.config for fresh ones"});
  }
  const auto name = named.from ? named.from : named.config;
  const auto assumed = plan.config.plan.source;
  if (assumed && site.only_sizes && (plan.opens_inputs || !name)) {
    config::warn_idle("plan.source", name ? "plan.open_inputs is true"
                                          : "neither model.from nor model.config is set");
  }
  if (!name) return take_family_defaults(given, plan);
  if (assumed && !plan.opens_inputs && stands_in(*assumed, given, named))
    return take_family_defaults(assumed->beneath(given), plan);
  model::FamilyChoice choice{.base_model_type = named.base_model_type,
                             .block = named.shape.loop.block,
                             .has_fresh_weights = !named.from};
  if (given_model_key(given, "arch") != nullptr) choice.arch = named.arch;
  const model::ModelName source{open_folder(name->source, site, plan)};
  const auto tokenizer = plan.config.text.tokenizer;
  RunConfig defaults{.model = plan.source.value().config(choice)};

  model::ShapeConfig& shape = defaults.model.shape;
  if (named.shape.rope_parameters) shape.rope_scaling.reset();
  const auto stored = config::Keys::of(shape).write();
  plan.config = read_run_config(given, defaults);
  (named.from ? plan.config.model.from : plan.config.model.config) = source;
  plan.config.text.tokenizer = tokenizer;
  plan.changed = {config::changed_keys(plan.config, defaults)};
  warn_of_idle_model_keys(plan);
  // For these, `auto` means the source's value.
  config::Keys sizes;
  plan.config.model.shape.describe_common(sizes);
  for (const auto& key : sizes.list()) {
    if (key.write().is("auto")) key.read(*stored.find(key.name), key.name);
  }
  if (named.config) follow_width(given, defaults.model, plan.config.model);
  plan.source->warn_of_options();
}

void follow_tokenizer(const config::Value& given, Plan& plan) {
  if (given_model_key(given, "vocab_size") != nullptr) return;
  auto& vocab_size = plan.config.model.shape.vocab_size;
  // A config without a tokenizer may have been padded for this one.
  const bool is_other = !plan.has_source_tokens && text::has_tokenizer(plan.source.value().path());
  if (is_other || vocab_size < plan.tokenizer->size()) vocab_size = plan.tokenizer->size();
}

void settle_model(const config::Value& given, Plan& plan) {
  RunConfig& run = plan.config;
  Workload& work = plan.work;
  run.model.shape.unify_rope();
  check_context(given, run);
  settle_recurrence(run);
  if (run.model.is_recurrent()) drop_stale_depth(given, run.model.shape);
  work.shape = run.model.settle();
  run.recurrence.state_std = work.shape.loop ? run.model.loop.state_std : std::nullopt;
  run.model.mup.warn_of_idle_keys();
  if (run.train.window) run.train.window->settle(run.train.seq_len.value(), work.shape.ropes);
  work.shape.lora = run.lora.shape();
  if (run.model.from && plan.source) refuse_replaced_parts(plan.source->config(), work.shape);
  if (work.shape.lora) refuse_lora_misfits(plan);
  work.units = model::Decoder::parameters(work.shape);
  warn_of_idle_keys_of_shape(given, plan);
  if (!work.shape.lora) return;
  check_adapters(plan, *work.shape.lora);
  if (work.shape.experts && plan.source) {
    // A resumed run may have a stand-in for its base.
    plan.findings.emplace(kBaseStacksExperts,
                          model::family_named(plan.source.value().config().arch).code.empty());
  }
}

void settle_curricula(Plan& plan) {
  model::RecurrenceConfig& keys = plan.config.recurrence;
  for (const auto& [name, length] :
       {std::pair{"warmup", &keys.warmup}, {"backprop_warmup", &keys.backprop_warmup}}) {
    if (length->value == 0 || length->value >= 1) continue;
    Json& known = plan.findings["curricula"][name];
    if (known["fraction"] != length->value)
      known = {{"fraction", length->value}, {"steps", length->steps(plan.steps())}};
    length->value = known["steps"];
  }
}

model::ModelConfig model_at(const Plan& plan, int64_t step) {
  model::ModelConfig model = plan.config.model;
  const auto& window = plan.config.train.window;
  if (!window || !window->yarn || window->size(step) == window->start) return model;
  const model::Shape& shape = plan.work.shape;
  const auto scaling = [&](size_t rope, double theta) {
    return model::scaling_for(window->stretched(shape.ropes.at(rope), step), theta, shape.context);
  };
  model::RopeScaling stretched = scaling(0, model.shape.rope_theta);
  if (const auto& old = model.shape.rope_scaling; shape.latent && old && old->mscale_all_dim) {
    // Latent attention scales its scores by these.
    stretched.factor = old->factor.value_or(1);
    stretched.mscale_all_dim = old->mscale_all_dim;
  }
  model.shape.rope_scaling = stretched;
  if (auto& family = model.shape.family; family.rope_local_base_freq) {
    family.rope_local_scaling = scaling(1, *family.rope_local_base_freq);
  }
  return model;
}

}  // namespace ingot::train
