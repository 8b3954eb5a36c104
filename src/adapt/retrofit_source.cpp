#include "adapt/retrofit_source.h"

#include <fmt/format.h>

#include "base/error.h"
#include "config/settings.h"
#include "model/folder_files.h"

namespace ingot::adapt {

void refuse_retrofit(const fs::path& place, const std::string& what, const std::string& fix) {
  throw InputError({
      .place = place.string(),
      .cause = fmt::format("the blocks of a recurrent model cannot express {}", what),
      .fix = fix,
  });
}

RetrofitSource::RetrofitSource(const model::ModelFolder& folder) {
  const Json& fields = folder.fields();
  const fs::path place = folder.path() / model::kConfigFile;
  const Json type = fields.value("model_type", Json());
  is_olmo2 = type == "olmo2";
  if (!is_olmo2 && type != "llama" && type != "mistral") {
    refuse_retrofit(place, fmt::format("model_type {}", type.dump()));
  }
  const Json plain{{"hidden_act", "silu"},       {"attention_bias", false},
                   {"mlp_bias", false},          {"clip_qkv", nullptr},
                   {"partial_rotary_factor", 1}, {"quantization_config", nullptr}};
  for (const auto& [name, usual] : plain.items()) {
    const Json value = fields.value(name, Json());
    if (!value.is_null() && value != usual) {
      refuse_retrofit(place, fmt::format("{} {:.80}", name, value.dump()));
    }
  }

  // What a field that is left out means to transformers.
  const bool is_mistral = type == "mistral";
  positions = is_mistral ? 131072 : 2048;
  kv_heads = is_mistral ? 8 : 0;
  eps = is_olmo2 ? 1e-5 : 1e-6;
  rope_theta = 10000;
  int64_t window = is_mistral && !fields.contains("sliding_window") ? 4096 : 0;
  config::Keys key;
  for (const auto& [name, count] : {std::pair("num_hidden_layers", &layers),
                                    {"vocab_size", &vocab},
                                    {"hidden_size", &width},
                                    {"intermediate_size", &mlp_width},
                                    {"num_attention_heads", &heads}}) {
    key(name, *count, "").at_least(1).at_most(1 << 30);
    if (!fields.value(name, Json()).is_null()) continue;
    throw InputError({.place = place.string(),
                      .key = name,
                      .cause = "it is missing",
                      .fix = "add it, or take the config.json that came with the weights"});
  }
  key("num_key_value_heads", kv_heads, "").at_least(1).at_most(1 << 30);
  key("head_dim", head_dim, "").at_least(1).at_most(1 << 30);
  key("max_position_embeddings", positions, "").at_least(1);
  key("rms_norm_eps", eps, "").at_least(0);
  key("rope_theta", rope_theta, "").above(0);
  key("tie_word_embeddings", is_tied, "");
  if (is_mistral) key("sliding_window", window, "");

  Json flat = fields;
  rope_scaling = fields.value("rope_scaling", Json());
  if (const Json newer = fields.value("rope_parameters", Json()); newer.is_object()) {
    if (newer.contains("rope_theta")) flat["rope_theta"] = newer["rope_theta"];
    if (rope_scaling.is_null()) rope_scaling = newer;
  }
  if (rope_scaling.is_object()) {
    rope_scaling.erase("rope_theta");
    const Json kind = rope_scaling.value("rope_type", rope_scaling.value("type", Json("default")));
    if (kind == "default") rope_scaling = nullptr;
  }
  Json known = Json::object();
  for (const auto& each : key.list()) {
    if (!flat.value(each.name, Json()).is_null()) known[each.name] = flat[each.name];
  }
  key.read(config::from_json(known, place.string()));
  if (kv_heads == 0) kv_heads = heads;
  if (head_dim == 0) head_dim = width / heads;
  if (window > 0 && window < positions) {
    refuse_retrofit(place, fmt::format("a sliding_window of {}", window),
                    "if rows will be no longer than that, set it to null in a "
                    "copy of config.json");
  }
}

}  // namespace ingot::adapt
