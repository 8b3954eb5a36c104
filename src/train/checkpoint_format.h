#pragma once

#include <cstdint>
#include <string>

// The files of checkpoints/step-N, which docs/formats.md describes.
namespace ingot::train::checkpoint_format {

inline constexpr int64_t kVersion = 4;
inline constexpr const char* kManifest = "manifest.json";
inline constexpr const char* kWeights = "weights";
inline constexpr const char* kOptimizer = "optimizer";
/// A model's folder without its weights. Format 1 has none.
inline constexpr const char* kModelFiles = "model-files";

/// Of the weights or the state that a rank has saved.
inline std::string file_name(const std::string& kind, int rank = 0) {
  return kind + (rank == 0 ? "" : "-" + std::to_string(rank)) + ".safetensors";
}

}  // namespace ingot::train::checkpoint_format
