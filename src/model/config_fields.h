#pragma once

#include <optional>
#include <string>

#include "base/json.h"
#include "model/model_config.h"

// Between a config.json and the keys under `model`.
namespace ingot::model {

/// The keys that decide the defaults of the others, where the user has set them.
struct FamilyChoice {
  std::optional<std::string> arch;
  std::optional<std::string> base_model_type;
  std::optional<std::string> block;
};

/// The keys under `model`, with those that some family spells differently in ingot's spelling.
config::Value respelled(config::Value keys);

/// What the fields at `place` describe. A field that changes the function in a way that ingot lacks
/// is an InputError.
ModelConfig read_config_fields(const Json& fields, const std::string& place,
                               FamilyChoice choice = {});

/// The fields of a settled model, over those of its `source` that ingot does not read.
Json write_config_fields(const ModelConfig& model, Json source);

}  // namespace ingot::model
