#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/files.h"
#include "params/safetensors_header.h"
#include "params/slice.h"

namespace ingot::params {

/// A .safetensors file. Opening checks the whole header; any damage is an InputError.
class SafetensorsFile {
 public:
  explicit SafetensorsFile(fs::path path);

  const fs::path& path() const { return path_; }
  const std::map<std::string, StoredTensor>& entries() const { return entries_; }

  /// An InputError unless `name` is there, with this shape and a floating-point type.
  void require(const std::string& name, at::IntArrayRef shape) const;
  /// Fills the contiguous `to` with a tensor's elements from `first` on, converting their type, a
  /// few megabytes at a time.
  void read(const std::string& name, int64_t first, const at::Tensor& to) const;

 private:
  fs::path path_;
  MappedFile file_;
  std::map<std::string, StoredTensor> entries_;
};

/// Of a header's `dtype`; none for a type that ingot does not know.
std::optional<at::ScalarType> stored_type(std::string_view name);

/// All that comes before the elements of these tensors.
std::string safetensors_header(const NamedTensors& tensors);

}  // namespace ingot::params
