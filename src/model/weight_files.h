#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "params/safetensors.h"

// The weights of a model's folder as they are stored, whatever the model.
namespace ingot::model {

/// model.safetensors, or the shards that model.safetensors.index.json lists. Any fault in them is
/// an InputError.
class WeightFiles {
 public:
  explicit WeightFiles(fs::path folder);

  const fs::path& folder() const { return folder_; }
  /// In alphabetical order.
  std::vector<std::string> names() const;
  bool has(const std::string& name) const { return files_.contains(name); }

  /// These three are an InputError for a tensor that is not there.
  const params::SafetensorsFile& file(const std::string& name) const;
  const params::StoredTensor& entry(const std::string& name) const;
  /// A meta tensor of the stored shape and type.
  at::Tensor meta(const std::string& name) const;

 private:
  fs::path folder_;
  std::map<std::string, std::shared_ptr<params::SafetensorsFile>> files_;
};

/// Streams tensors into model.safetensors or, if they are larger than `shard_bytes`, into
/// model-00001-of-0000N.safetensors and so on, with an index. No tensor is split between shards.
class ShardWriter {
 public:
  /// Of each tensor it reads the name, the shape and the type.
  ShardWriter(const fs::path& folder, const params::NamedTensors& shapes,
              int64_t shard_bytes = 5'000'000'000);

  /// The next bytes, in the order of `shapes`. They may end anywhere.
  void append(std::string_view bytes);
  /// The elements of a tensor in host memory.
  void append(const at::Tensor& values);
  /// A stored tensor, bit for bit, of which only a few megabytes are resident at a time.
  void copy(const WeightFiles& files, const std::string& name);
  /// Returns once all is on the disk.
  void finish();

 private:
  struct Shard {
    std::string file;
    params::NamedTensors shapes;
    size_t bytes = 0;
  };

  void open_next();

  fs::path folder_;
  std::vector<Shard> shards_;
  size_t opened_ = 0;
  size_t left_ = 0;  // the bytes that the open shard still lacks
  std::optional<OutputFile> file_;
};

}  // namespace ingot::model
