#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "config/settings.h"
#include "model/config_fields.h"
#include "model/recurrent_fields.h"

namespace ingot::model {
namespace {

using config::Value;

/// Fields that change the function, with the only value that ingot implements. null is always fine.
const Json& fixed_fields() {
  static const Json fields{{"add_cross_attention", false},
                           {"is_causal", true},
                           {"is_encoder_decoder", false},
                           {"moe_layer_freq", 1},
                           {"pruned_heads", Json::object()},
                           {"rope_interleaved", false},
                           {"topk_method", "noaux_tc"},
                           {"use_bidirectional_attention", false},
                           {"use_mrope", false},
                           {"injection_type", "linear"},
                           {"mlp_class_name", "GatedMLP"},
                           {"nonlin_name", "SiLU"},
                           {"norm_class_name", "RMSNorm_llama"},
                           {"state_init", "like-init"},
                           {"test_time_noise", 0}};
  return fields;
}

void refuse_unimplemented(const Json& fields, const std::string& place) {
  for (const auto& [name, only] : fixed_fields().items()) {
    const Json value = fields.value(name, Json());
    if (value.is_null() || value == only) continue;
    throw InputError(
        {.place = place,
         .key = name,
         .cause = fmt::format("{} changes what the model computes, and is not implemented",
                              value.dump().substr(0, 100)),
         .fix = fmt::format("use a model in which it is {}", only.dump())});
  }
}

void refuse_quantized(const Json& fields, const std::string& place) {
  const Json settings = fields.value("quantization_config", Json());
  if (settings.is_null()) return;
  const Json method = settings.is_object() ? settings.value("quant_method", Json()) : Json();
  throw InputError(
      {.place = place,
       .key = "quantization_config",
       .cause = fmt::format("the weights are quantized{}, and ingot reads only fp32, bf16 and fp16",
                            method.is_string() ? " with " + method.get<std::string>() : ""),
       .fix = "use a copy in one of those types, without this field"});
}

/// Its class would turn whole heads, where other readers of the field would not.
void refuse_partial_rotary(const Value& fields, const Family& family) {
  const Value* share = fields.find("partial_rotary_factor");
  if (share == nullptr || share->kind == Value::Kind::kNull || config::as_number(*share) == 1 ||
      family.owns("partial_rotary_factor")) {
    return;
  }
  throw InputError({.place = share->origin.place,
                    .key = "partial_rotary_factor",
                    .cause = fmt::format("{} does not implement it", family.class_name),
                    .fix = "remove the field, and set model.partial_rotary_factor if you mean it"});
}

const Family& family_in(const Json& fields, const std::string& place) {
  const Json type = fields.value("model_type", Json());
  if (const Family* family = type.is_string() ? family_of_type(type.get<std::string>()) : nullptr)
    return *family;
  std::vector<std::string> types;
  for (const Family& family : families()) types.push_back(family.model_type);
  throw InputError(
      {.place = place,
       .key = "model_type",
       .cause = fmt::format("ingot has no family {}", type.dump()),
       .fix = fmt::format("use a model of the family {}", config::alternatives(types))});
}

std::optional<Value> take(Value& map, const std::string& name) {
  const auto index = std::ranges::find(map.names, name) - map.names.begin();
  if (index == std::ssize(map.names)) return std::nullopt;
  Value value = std::move(map.items[index]);
  map.names.erase(map.names.begin() + index);
  map.items.erase(map.items.begin() + index);
  return value;
}

/// Unless `key` was set later.
void put_respelled(Value& map, const std::string& key, const std::optional<Value>& value) {
  const Value* rival = map.find(key);
  if (value && (rival == nullptr || rival->origin.order <= value->origin.order)) map[key] = *value;
}

void rename_fields(Value& map, const Family& family) {
  for (const auto& [key, field] : family.renames) put_respelled(map, key, take(map, field));
  for (const char* field : kExpertCountFields) put_respelled(map, "num_experts", take(map, field));
}

/// GLM's use_qk_norm.
void respell_qk_norm(Value& map, const std::string& prefix) {
  auto value = take(map, "use_qk_norm");
  if (!value) return;
  std::optional<bool> is_on;
  config::Keys key;
  key("use_qk_norm", is_on, "");
  auto field = Value::map();
  field["use_qk_norm"] = *value;
  key.read(field, prefix);
  if (!is_on) return;
  value->text = config::spelling(*is_on ? QkNorm::kHead : QkNorm::kNone);
  put_respelled(map, "qk_norm", value);
}

/// transformers 5 keeps this among the rotary settings.
void hoist_partial_rotary(Value& map) {
  const std::string share = "partial_rotary_factor";
  for (const char* name : {"rope_parameters", "rope_scaling"}) {
    if (map.find(name) != nullptr) put_respelled(map, share, take(map[name], share));
  }
  const Value* all = map.find(share);
  const Value* local = map.find("rope_local_scaling." + share);
  if (local != nullptr &&
      config::as_number(*local) == (all == nullptr ? 1 : config::as_number(*all)))
    take(map["rope_local_scaling"], share);
}

/// Gemma 3 nests one rope for each type of layer.
void split_ropes(Value& map) {
  if (map.find("rope_parameters.full_attention") == nullptr &&
      map.find("rope_parameters.sliding_attention") == nullptr) {
    return;
  }
  if (const auto local = take(map["rope_parameters"], "sliding_attention"))
    map["rope_local_scaling"] = *local;
  if (const auto full = take(map["rope_parameters"], "full_attention"))
    map["rope_parameters"] = *full;
}

void tidy_ropes(Value& map) {
  const Value* found = map.find("original_max_position_embeddings");
  const Value original = found == nullptr ? Value() : *found;
  for (const char* name : {"rope_scaling", "rope_parameters"}) {
    if (map.find(name) == nullptr || map[name].kind != Value::Kind::kMap) continue;
    if (original.kind == Value::Kind::kScalar)
      map[name]["original_max_position_embeddings"] = original;
  }
}

/// The fields that are keys, and that count in this family.
Value keys_among(const Value& fields, const config::Keys& keys, const Family& family) {
  ShapeConfig shape;
  config::Keys some_read;
  shape.family.describe(some_read);
  shape.experts.describe(some_read);
  shape.latent.describe(some_read);
  Value of_some = some_read.write();
  // DeepSeek's own code reads this one, so it counts as a block option does.
  take(of_some, "scoring_func");
  auto known = Value::map();
  for (const auto& key : keys.list()) {
    const Value* value = fields.find(key.name);
    if (value == nullptr || (of_some.find(key.name) != nullptr && !family.owns(key.name))) continue;
    if (value->kind != Value::Kind::kNull || key.type.ends_with("null")) {
      known[key.name] = *value;
    } else if (key.type.ends_with("auto")) {
      known[key.name] = Value::plain("auto");
    } else if (key.name == "norm_topk_prob" || key.name == "rope_interleave") {
      known[key.name] = Value::plain("false");  // as transformers takes a null in these
    }
  }
  return known;
}

/// An error names the field as the family's config.json spells it.
void read_renamed(const config::Keys& keys, const Value& values, const Family& family) {
  try {
    keys.read(values);
  } catch (const InputError& error) {
    Problem problem = error.problem();
    for (const auto& [key, field] : family.renames) {
      if (problem.key == key) problem.key = field;
    }
    throw InputError(problem);
  }
}

std::optional<std::string> word_at(const Json& fields, const std::string& name,
                                   const std::string& place) {
  ModelConfig model;
  read_keys(config::Keys::of(model), {{name, fields.value(name, Json())}}, place);
  return name == "block" ? model.shape.loop.block : model.base_model_type;
}

}  // namespace

config::Value respelled(config::Value keys) {
  for (const Family& family : families()) rename_fields(keys, family);
  respell_qk_norm(keys, "model.");
  split_ropes(keys);
  hoist_partial_rotary(keys);
  return keys;
}

std::vector<std::string> fields_beyond_class(const Json& fields, const Family& family) {
  ShapeConfig shape = ModelConfig::of(family.arch).shape;
  Json usual = config::to_json(config::Keys::of(shape.options).write());
  if (shape.experts.is_on()) usual["scoring_func"] = config::spelling(shape.experts.scoring_func);
  std::vector<std::string> names;
  for (const auto& [name, value] : usual.items()) {
    const Json field = fields.value(name, Json());
    if (!family.owns(name) && !field.is_null() && field != value) names.push_back(name);
  }
  return names;
}

ModelConfig read_config_fields(Json fields, const std::string& place, FamilyChoice choice) {
  const ScoreKeys scores = ScoreKeys::unmark(fields, place);
  const Family& family = family_in(fields, place);
  refuse_unimplemented(fields, place);
  if (!choice.has_fresh_weights) refuse_quantized(fields, place);
  const std::string arch = choice.arch.value_or(family.arch);
  if (family_named(arch).is_preset && !choice.base_model_type) {
    choice.base_model_type =
        family.code.empty() ? family.model_type : word_at(fields, "base_model_type", place);
    if (choice.base_model_type == "llama") choice.base_model_type.reset();
  }
  const bool is_recurrent = family.naming == Naming::kRecurrent;
  if (is_recurrent && !choice.block) choice.block = word_at(fields, "block", place);
  ModelConfig model = ModelConfig::of(arch, choice.base_model_type, choice.block);
  model.scores = scores;

  Value values =
      config::from_json(is_recurrent ? from_published(fields, place, model.loop) : fields, place);
  rename_fields(values, family);
  if (family.switches_qk_norm) respell_qk_norm(values, "");
  split_ropes(values);
  hoist_partial_rotary(values);
  refuse_partial_rotary(values, family);
  tidy_ropes(values);
  // A Python config writes a default here, even for blocks whose norms cannot move.
  if (!model.shape.options.norm_position) take(values, "norm_position");
  const auto keys = config::Keys::of(model.shape);
  read_keys(keys, family.absent_fields);
  read_renamed(keys, keys_among(values, keys, family), family);
  if (is_recurrent && choice.block && fields.value("block", Json()) != *choice.block) {
    model.shape.loop.block = choice.block;
    read_keys(keys, block_defaults(*choice.block));
  }
  model.shape.unify_rope();
  if (const Value* mup = values.find("mup"); mup != nullptr && !family.code.empty()) {
    config::Keys::of(model.mup).read(*mup, "mup.");
  }
  if (model.is_recurrent()) model.shape.num_hidden_layers.reset();
  for (const char* size :
       {"vocab_size", "hidden_size", "max_position_embeddings", "num_hidden_layers"}) {
    const bool follows = model.is_recurrent() && std::string_view(size) == "num_hidden_layers";
    if (follows || !keys.write().find(size)->is("auto")) continue;
    throw InputError(
        {.place = place, .key = size, .cause = "the field is missing", .fix = "add it"});
  }
  return model;
}

}  // namespace ingot::model
