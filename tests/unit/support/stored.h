#pragma once

#include "params/safetensors.h"
#include "params/snapshot.h"
#include "support/tensors.h"

namespace ingot::test {

inline void write_tensors(const fs::path& path, const params::NamedTensors& tensors) {
  params::Snapshot(tensors).write(path);
}

/// A tensor of a reference case's detail.safetensors.
inline at::Tensor detail(const std::string& of_case, const std::string& name) {
  const params::SafetensorsFile file(fs::path(INGOT_SOURCE_DIR) / "tests/reference/cases" /
                                     of_case / "detail.safetensors");
  const auto& entry = file.entries().at(name);
  return tensors::from_bytes(entry.bytes.data(), entry.shape,
                             entry.type == "I64" ? at::kLong : at::kFloat, at::kCPU);
}

}  // namespace ingot::test
