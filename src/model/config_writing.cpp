#include <algorithm>

#include "config/settings.h"
#include "model/config_fields.h"
#include "model/recurrent_fields.h"

namespace ingot::model {
namespace {

template <class Part>
Json fields_of(Part part) {
  return config::to_json(config::Keys::of(part).write());
}

/// Those that are not as in `usual`.
template <class Part>
Json unusual_fields(const Part& part, const Part& usual) {
  const Json expected = fields_of(usual);
  const Json all = fields_of(part);
  Json fields = Json::object();
  for (const auto& [name, value] : all.items()) {
    if (value != expected[name]) fields[name] = value;
  }
  return fields;
}

Json scaling_fields(const std::optional<RopeScaling>& scaling) {
  return scaling ? unusual_fields(*scaling, RopeScaling()) : Json();
}

Json rope_parameters(double theta, const std::optional<RopeScaling>& scaling) {
  Json rope = scaling ? scaling_fields(scaling) : Json{{"rope_type", "default"}};
  rope["rope_theta"] = theta;
  return rope;
}

/// transformers 4 reads rope_theta and rope_scaling; 5 reads rope_parameters.
void spell_ropes(const ModelConfig& model, Json& fields) {
  const ShapeConfig& shape = model.shape;
  fields.erase("rope_local_scaling");
  if (model.base().naming == Naming::kGpt2) {
    for (const char* name : {"rope_theta", "rope_scaling", "rope_parameters"}) fields.erase(name);
    return;
  }
  fields["rope_scaling"] = scaling_fields(shape.rope_scaling);
  Json full = rope_parameters(shape.rope_theta, shape.rope_scaling);
  if (const double share = shape.family.partial_rotary_factor; share != 1)
    full["partial_rotary_factor"] = share;
  fields["rope_parameters"] = full;
  const auto local_base = shape.family.rope_local_base_freq;
  if (!local_base && !model.base().gemma_norms) return;
  fields["rope_local_base_freq"] = local_base.value_or(shape.rope_theta);
  fields["rope_parameters"] = {
      {"full_attention", full},
      {"sliding_attention",
       local_base ? rope_parameters(*local_base, shape.family.rope_local_scaling) : full}};
}

/// With nothing left to a rule on which readers could differ.
FamilyKeys spelled_out(const ModelConfig& model) {
  const ShapeConfig& shape = model.shape;
  FamilyKeys keys = shape.family;
  std::vector<LayerType> types;
  for (int64_t layer = 0; layer < shape.num_hidden_layers; ++layer) {
    types.push_back(keys.slides(layer) ? LayerType::kSliding : LayerType::kFull);
  }
  const bool is_gemma = model.base().gemma_norms;
  const bool slides = std::ranges::count(types, LayerType::kSliding) > 0;
  if (slides || is_gemma)
    keys.sliding_window = keys.sliding_window.value_or(shape.max_position_embeddings.value());
  if (is_gemma)
    keys.query_pre_attn_scalar = keys.query_pre_attn_scalar.value_or(shape.head_dim.value());
  keys.use_sliding_window = slides;
  keys.layer_types = types;
  return keys;
}

/// All keys of a part that is on. Of one that is off, it may have to be said that it is.
template <class Part>
Json part_fields(const Part& part, const Part& usual) {
  return part.is_on() ? fields_of(part) : unusual_fields(part, usual);
}

/// The keys that not every class reads.
Json special_fields(const ModelConfig& model, const Family& saved) {
  const ShapeConfig& shape = model.shape;
  const ShapeConfig usual =
      ModelConfig::of(saved.arch, model.base().model_type, shape.loop.block).shape;
  Json fields = unusual_fields(shape.training, usual.training);
  Json parts = part_fields(shape.experts, usual.experts);
  parts.update(part_fields(shape.latent, usual.latent));
  if (model.is_recurrent()) {
    fields.update(parts);
    fields.update(unusual_fields(shape.options, usual.options));
    if (!unusual_fields(shape.family, usual.family).empty())
      fields.update(fields_of(spelled_out(model)));
    fields.update(fields_of(shape.loop));
    return fields;
  }
  Json special = fields_of(spelled_out(model));
  special.update(parts);
  special.update(fields_of(shape.options));
  for (const auto& [name, value] : special.items()) {
    if (saved.owns(name)) fields[name] = value;
  }
  if (saved.switches_qk_norm) fields["use_qk_norm"] = shape.options.qk_norm == QkNorm::kHead;
  if (saved.code.empty() && shape.latent.is_on()) {
    // DeepSeek's class sizes its rotary table by this field.
    fields["head_dim"] = shape.latent.qk_rope_head_dim.value();
  }
  if (saved.is_preset || saved.naming == Naming::kGpt2) {
    fields["embedding_dropout"] = shape.training.embedding_dropout;
    fields["residual_dropout"] = shape.training.residual_dropout;
  }
  if (shape.family.sliding_window_pattern == 0) fields.erase("sliding_window_pattern");
  if (const auto& scalar = fields.value("query_pre_attn_scalar", Json()); scalar.is_number()) {
    // transformers wants a whole number as such.
    if (const auto whole = scalar.get<int64_t>(); scalar == whole)
      fields["query_pre_attn_scalar"] = whole;
  }
  return fields;
}

void erase_what_ingot_reads(Json& source) {
  ScoreKeys::unmark(source, "the source model");
  const Family* family = family_of_type(source.value("model_type", ""));
  if (family == nullptr) return;
  const Json keys = fields_of(ShapeConfig());
  for (const auto& [name, value] : keys.items()) source.erase(name);
  for (const auto& [key, field] : family->renames) source.erase(field);
  for (const char* name : kExpertCountFields) source.erase(name);
  for (const char* name : {"_name_or_path", "transformers_version", "auto_map", "base_model_type",
                           "mup", "original_max_position_embeddings", "use_qk_norm", "qk_head_dim",
                           "num_mtp_layers", "quantization_config"}) {
    source.erase(name);
  }
}

}  // namespace

Json write_config_fields(const ModelConfig& model, Json source) {
  const Family& saved = model.saved_family();
  Json fields{{"architectures", {saved.class_name}}, {"model_type", saved.model_type}};
  if (saved.is_preset && model.base().arch != "llama")
    fields["base_model_type"] = model.base().model_type;
  ShapeConfig shape = model.shape;
  config::Keys common;
  shape.describe_common(common);
  fields.update(config::to_json(common.write()));
  fields.update(special_fields(model, saved));
  fields.update(saved.saved_fields);
  spell_ropes(model, fields);
  if (model.mup.base_width && !saved.code.empty()) fields["mup"] = fields_of(model.mup);
  if (saved.naming == Naming::kGpt2) {
    for (const char* name : {"num_key_value_heads", "head_dim"}) fields.erase(name);
  }
  if (model.is_recurrent()) to_published(model, source, fields);
  for (const auto& [key, field] : saved.renames) {
    const Json value = fields[key];
    fields.erase(key);
    fields[field] = value;
  }
  model.scores.mark(fields);
  erase_what_ingot_reads(source);
  source.update(fields);
  return source;
}

}  // namespace ingot::model
