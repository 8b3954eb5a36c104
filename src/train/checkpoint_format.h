#pragma once

#include <cstdint>

// The files of checkpoints/step-N, which docs/formats.md describes.
namespace ingot::train::checkpoint_format {

inline constexpr int64_t kVersion = 2;
inline constexpr const char* kManifest = "manifest.json";
inline constexpr const char* kWeights = "weights.safetensors";
inline constexpr const char* kOptimizer = "optimizer.safetensors";
/// A model's folder without its weights. Format 1 has none.
inline constexpr const char* kModelFiles = "model-files";

}  // namespace ingot::train::checkpoint_format
