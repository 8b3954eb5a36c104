#pragma once

#include <map>
#include <memory>

#include "params/safetensors.h"
#include "params/slice.h"

// Tensors that are stored in parts, by whichever ranks had them.
namespace ingot::params {

/// As a file holds them. A whole tensor has its name and shape. A part is flat, and is named like
/// NAME@64x32+1024, with the shape of the whole and the index of its first element. A part of a
/// selection is named like NAME@64x32+100%32:0+8,16+8, with the number of its first element, the
/// period, and the first index and size of each range.
NamedTensors stored_form(const std::vector<Slice>& slices);

/// Safetensors files that together hold whole tensors. Any damage is an InputError.
class SlicedFiles {
 public:
  using Shapes = std::map<std::string, std::vector<int64_t>>;

  explicit SlicedFiles(const std::vector<fs::path>& paths);

  const Shapes& shapes() const { return shapes_; }
  bool has(const std::string& name, const std::vector<int64_t>& shape) const;

  /// Fills the slice, converting the type, and touches no other part of the files.
  void read(const Slice& slice) const;

 private:
  struct Part {
    const SafetensorsFile* file;
    std::string stored_name;
    Selection selection;
    Range numbers;

    void read(int64_t number, const at::Tensor& to) const {
      file->read(stored_name, number - numbers.first, to);
    }
  };

  std::vector<std::unique_ptr<SafetensorsFile>> files_;
  Shapes shapes_;
  std::map<std::string, std::vector<Part>> parts_;
};

}  // namespace ingot::params
