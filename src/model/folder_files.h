#pragma once

#include <c10/core/ScalarType.h>

// What the readers and the writers of a model's folder share.
namespace ingot::model {

inline constexpr const char* kConfigFile = "config.json";
inline constexpr const char* kGenerationFile = "generation_config.json";
inline constexpr const char* kWeightsFile = "model.safetensors";
inline constexpr const char* kIndexFile = "model.safetensors.index.json";

/// As config.json spells it.
inline const char* type_name(c10::ScalarType type) {
  if (type == c10::kFloat) return "float32";
  return type == c10::kHalf ? "float16" : "bfloat16";
}

}  // namespace ingot::model
