#pragma once

#include <string>

#include "base/json.h"
#include "model/model_config.h"

// The fields of a published recurrent model that are more than a key under another name.
namespace ingot::model {

/// `init_values.std` of a fresh model.
double usual_state_scale(bool sandwich, int64_t width);

/// The fields with those in the spelling of keys. Sets `loop`.
Json from_published(Json fields, const std::string& place, LoopFields& loop);

/// The reverse, keeping what `source` says where the model still agrees with it.
void to_published(const ModelConfig& model, const Json& source, Json& fields);

}  // namespace ingot::model
