#pragma once

#include <filesystem>

#include "base/assets.h"
#include "base/json.h"

// The Python files with which `transformers` loads a model that it has no class for.
namespace ingot::model {

/// Writes those that the `model_type` of `config` needs, if any, and names them in its `auto_map`.
void write_model_code(const std::filesystem::path& folder, Json& config);

/// Copies the files of a recurrent model's authors, if `source` has them. They take over the
/// `auto_map` if they know all that `config` asks for.
void carry_published_code(const std::filesystem::path& source, const std::filesystem::path& folder,
                          Json& config);

/// The files of model/assets/.
Assets assets();

}  // namespace ingot::model
