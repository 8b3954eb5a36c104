#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/files.h"
#include "params/safetensors_header.h"
#include "params/store.h"

namespace ingot::params {

/// A .safetensors file. Opening checks the whole header; any damage is an InputError.
class SafetensorsFile {
 public:
  explicit SafetensorsFile(fs::path path);

  const fs::path& path() const { return path_; }
  const std::map<std::string, StoredTensor>& entries() const { return entries_; }

  /// An InputError unless `name` is there, with this shape and a floating-point type.
  void require(const std::string& name, at::IntArrayRef shape) const;
  /// Copies a tensor into the contiguous `to`, converting its type, a few megabytes at a time.
  void read(const std::string& name, const at::Tensor& to) const;

 private:
  fs::path path_;
  MappedFile file_;
  std::map<std::string, StoredTensor> entries_;
};

/// All that comes before the elements of these tensors, stored in their own types or `as` one.
std::string safetensors_header(const NamedTensors& tensors, std::optional<at::ScalarType> as = {});
/// Appends a contiguous tensor's elements, converted a few megabytes at a time.
void write_elements(OutputFile& file, const at::Tensor& tensor, at::ScalarType type);

/// Writes contiguous tensors, converted to `type`. Equal tensors give equal bytes.
void write_safetensors(const fs::path& path, const NamedTensors& tensors, at::ScalarType type);

}  // namespace ingot::params
