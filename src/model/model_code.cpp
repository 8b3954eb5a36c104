#include "model/model_code.h"

#include <algorithm>
#include <array>

#include "model/model_config.h"

namespace ingot::model {
namespace {

constexpr std::array<const char*, 2> kPublishedCode{"raven_config_minimal.py",
                                                    "raven_modeling_minimal.py"};

/// A recurrent model's config has these only where they are not its block's.
bool has_options(const Json& config) {
  ShapeConfig shape;
  config::Keys keys;
  shape.options.describe(keys);
  shape.family.describe(keys);
  shape.experts.describe(keys);
  shape.latent.describe(keys);
  return config.contains("mup") || config.contains("state_std") ||
         config.contains(kScoreChangeField) || config.value("hidden_act", "silu") != "silu" ||
         std::ranges::any_of(keys.list(),
                             [&](const config::Key& key) { return config.contains(key.name); });
}

}  // namespace

void write_model_code(const fs::path& folder, Json& config) {
  const Family* family = family_of_type(config.value("model_type", ""));
  if (family == nullptr || family->code.empty()) return;
  for (const auto& name : {family->code + ".py", std::string("modeling_parts.py")}) {
    OutputFile(folder / name).write(text_of_asset(assets(), name));
  }
  const auto model_class = family->code + "." + family->class_name;
  config["auto_map"] = {
      {"AutoConfig", model_class.substr(0, model_class.rfind("ForCausalLM")) + "Config"},
      {"AutoModelForCausalLM", model_class}};
}

void carry_published_code(const fs::path& source, const fs::path& folder, Json& config) {
  if (!std::ranges::all_of(kPublishedCode,
                           [&](const char* name) { return fs::exists(source / name); }))
    return;
  for (const char* name : kPublishedCode) OutputFile(folder / name).write(read_file(source / name));
  if (has_options(config)) return;
  config["auto_map"] = {{"AutoConfig", "raven_config_minimal.RavenConfig"},
                        {"AutoModelForCausalLM", "raven_modeling_minimal.RavenForCausalLM"}};
}

}  // namespace ingot::model
