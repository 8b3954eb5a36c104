#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "model/model_config.h"

// Between a config.json and the keys under `model`.
namespace ingot::model {

/// The keys that decide the defaults of the others, where the user has set them.
struct FamilyChoice {
  std::optional<std::string> arch;
  std::optional<std::string> base_model_type;
  std::optional<std::string> block;
  bool has_fresh_weights = false;  // so that it does not matter how the source's are stored
};

/// All that a config.json may call model.num_experts.
inline constexpr std::array<const char*, 3> kExpertCountFields{"num_experts", "num_local_experts",
                                                               "n_routed_experts"};

/// The keys under `model`, with those that some family spells differently in ingot's spelling.
config::Value respelled(config::Value keys);

/// What the fields at `place` describe. A field that changes the function in a way that ingot lacks
/// is an InputError.
ModelConfig read_config_fields(Json fields, const std::string& place, FamilyChoice choice = {});

/// Those of the fields that ingot applies, and that the family's class in transformers ignores.
std::vector<std::string> fields_beyond_class(const Json& fields, const Family& family);

/// The fields of a settled model, over those of its `source` that ingot does not read.
Json write_config_fields(const ModelConfig& model, Json source);

}  // namespace ingot::model
